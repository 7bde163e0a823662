#include "needle/kernels/cq.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace needle::kernels {

Levels levels_of(std::size_t width, std::size_t group, std::span<const float> codebooks) {
  const double root = std::sqrt(static_cast<double>(group));
  if (width == kTernary) {
    const auto level = static_cast<float>(1.2240064 / root);
    return {0, level, 0, -level};
  }
  if (width == 1) {
    const auto level = static_cast<float>(std::sqrt(2 / std::numbers::pi) / root);
    return {-level, level};
  }
  Levels levels{};
  const std::size_t count = std::size_t{1} << width;  // 4, 8 and 16 levels lie end to end
  std::ranges::copy(codebooks.subspan(count - 4, count), levels.begin());
  return levels;
}

CqMatrix CqMatrix::view(const std::uint8_t* blob, std::size_t rows, std::size_t cols,
                        std::size_t group, std::size_t width, std::span<const float> codebooks) {
  CqMatrix matrix{.codes = blob,
                  .rows = rows,
                  .cols = cols,
                  .group = group,
                  .bits = code_bits(width),
                  .levels = levels_of(width, group, codebooks)};
  matrix.norms = blob + rows * matrix.row_bytes();
  return matrix;
}

void expand_row(const CqMatrix& matrix, std::size_t row, std::span<float> out) {
  const std::size_t bits = matrix.bits;
  const std::uint32_t mask = (1U << bits) - 1;
  const std::uint8_t* bytes = matrix.codes + row * matrix.row_bytes();
  float* value = out.data();
  for (std::size_t group = 0, groups = matrix.groups(); group < groups; ++group) {
    const float norm = to_float(matrix.norm(row * groups + group));
    Levels levels = matrix.levels;
    for (float& level : levels) level *= norm;
    for (std::size_t i = 0; i < matrix.group; i += 8, bytes += bits) {
      std::uint32_t codes = eight_codes(bytes, bits);
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k, codes >>= bits) *value++ = levels[codes & mask];
    }
  }
}

}  // namespace needle::kernels
