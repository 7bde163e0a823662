// CQ matrices read the plain way, for tests to hold the kernels against.
#pragma once

#include <cmath>
#include <span>

#include "needle/kernels/cq.h"

namespace needle::kernels {

// x = W x, where W is the Sylvester Hadamard matrix over sqrt(size), which is its own inverse.
inline void hadamard(std::span<float> x) {
  for (std::size_t step = 1; step < x.size(); step *= 2) {
    for (std::size_t block = 0; block < x.size(); block += 2 * step) {
      for (std::size_t i = block; i < block + step; ++i) {
        const float difference = x[i] - x[i + step];
        x[i] += x[i + step];
        x[i + step] = difference;
      }
    }
  }
  const float scale = 1 / std::sqrt(static_cast<float>(x.size()));
  for (float& value : x) value *= scale;
}

inline unsigned code_at(const CqMatrix& matrix, std::size_t row, std::size_t col) {
  const std::uint8_t* byte = matrix.codes + row * matrix.row_bytes() + col * matrix.bits / 8;
  const std::size_t shift = col * matrix.bits % 8;
  const unsigned window = shift + matrix.bits > 8 ? byte[0] | byte[1] << 8 : byte[0];
  return window >> shift & ((1U << matrix.bits) - 1);
}

// Rebuilds one row's weights. `out` holds padded_cols() values.
inline void dequantize_row(const CqMatrix& matrix, std::size_t row, std::span<float> out) {
  expand_row(matrix, row, out);
  for (std::size_t g = 0; g < matrix.groups(); ++g)
    hadamard(out.subspan(g * matrix.group, matrix.group));
}

}  // namespace needle::kernels
