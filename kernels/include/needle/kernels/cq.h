// Codebook-quantised (CQ) matrices, as an archive stores them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "needle/kernels/half.h"

namespace needle::kernels {

// The value of each stored code, already divided by sqrt(group). Unused codes are 0.
using Levels = std::array<float, 16>;

// The directory's `bits` for ternary weights, whose codes take two bits.
inline constexpr std::size_t kTernary = 5;

inline std::size_t code_bits(std::size_t width) { return width == kTernary ? 2 : width; }

// `width` is the directory's `bits`. `codebooks` are the archive's 28 levels, which ternary and
// 1-bit weights do not use.
Levels levels_of(std::size_t width, std::size_t group, std::span<const float> codebooks);

// Each group of a row is stored Hadamard-rotated, as its length and a code for each element. So a
// product rotates its input once, and never rebuilds the weights.
struct CqMatrix {
  const std::uint8_t* codes = nullptr;  // [rows, row_bytes()], lowest bit first
  const std::uint8_t* norms = nullptr;  // f16 [rows, groups()], perhaps at an odd address
  std::size_t rows = 0;
  std::size_t cols = 0;   // before padding to whole groups
  std::size_t group = 0;  // a power of two, 8 or more
  std::size_t bits = 0;   // of one code: 1 to 4
  Levels levels{};

  // `blob` is the tensor's bytes in an archive.
  static CqMatrix view(const std::uint8_t* blob, std::size_t rows, std::size_t cols,
                       std::size_t group, std::size_t width, std::span<const float> codebooks);

  std::size_t groups() const { return (cols + group - 1) / group; }
  std::size_t padded_cols() const { return groups() * group; }
  std::size_t row_bytes() const { return padded_cols() * bits / 8; }

  Half norm(std::size_t index) const {
    return static_cast<Half>(norms[2 * index] | norms[2 * index + 1] << 8);
  }
};

// The eight codes that start at `bytes`, lowest first. They fill `bits` bytes.
inline std::uint32_t eight_codes(const std::uint8_t* bytes, std::size_t bits) {
  std::uint32_t codes = 0;
  for (std::size_t i = 0; i < bits; ++i) codes |= std::uint32_t{bytes[i]} << 8 * i;
  return codes;
}

// One row's weights, with each group still rotated. `out` holds padded_cols() values.
void expand_row(const CqMatrix& matrix, std::size_t row, std::span<float> out);

}  // namespace needle::kernels
