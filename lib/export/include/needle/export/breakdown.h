// An archive's size, and its quantisation error, by kind of tensor.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "needle/formats/archive.h"
#include "needle/kernels/quantize.h"

namespace needle {

// The bits that one value takes, without a group's norm: 1.58 for ternary, and 16 for f16.
double nominal_bits(const Tensor& tensor);

// The length of the error over the length of the weights; 0 if they are all 0.
double relative_error(const kernels::Distortion& distortion);

// "attn.q_proj", "engram.tables", "unquantised", ...
std::string kind_of(const Tensor& tensor);

struct Share {
  std::string kind;
  std::size_t tensors = 0;
  std::size_t weights = 0;
  std::size_t bytes = 0;
  std::set<double> bits;  // each nominal width among them
  kernels::Distortion distortion;

  double bits_per_weight() const {
    return 8 * static_cast<double>(bytes) / static_cast<double>(weights);
  }
};

// It leaves out the header, the tokenizer and the trailer.
struct Breakdown {
  std::vector<Share> kinds;  // matrices first, in file order
  Share total;
};

// `distortions` is empty, or has one for each tensor.
Breakdown break_down(const Archive& archive, std::span<const kernels::Distortion> distortions = {});

}  // namespace needle
