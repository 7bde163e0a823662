// Codebooks, and weights to CQ codes and norms. Every processor gives the same bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "needle/kernels/distortion.h"
#include "needle/kernels/half.h"
#include "needle/kernels/precision.h"

namespace needle::kernels {

// Codebooks are the levels that quantise a normal distribution with the least squared error.
// An archive's 28 levels: those for 2, 3 and 4 bits, each set ascending and divided by sqrt(group).
// They are fitted to a fixed sample, which is why they are not quite symmetric.
std::vector<float> fit_codebooks(std::size_t group);

// Rows of a matrix, wherever a checkpoint has them.
struct StoredRows {
  Precision precision;
  std::span<const std::uint8_t* const> starts;  // of each row, at any alignment
  std::size_t cols;
  std::size_t stride;  // in bytes, along a row
};

struct Quantizer {
  // `width` and `codebooks` are as for levels_of().
  Quantizer(std::size_t record_width, std::size_t group_size, std::span<const float> codebooks);

  std::size_t width;
  std::size_t group;
  std::array<float, 16> levels{};      // ascending
  std::array<float, 15> thresholds{};  // the greatest value that goes to each level
};

// `codes` and `norms` are where the first row's go, laid out as in CqMatrix.
Distortion quantize(const Quantizer& quantizer, const StoredRows& rows, std::uint8_t* codes,
                    std::uint8_t* norms);

// quantize(), as compiled for each instruction set that this processor has, fastest first.
using Quantize = decltype(&quantize);
std::vector<Quantize> supported_quantizers();

}  // namespace needle::kernels
