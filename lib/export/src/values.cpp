#include "values.h"

#include <cassert>
#include <cmath>
#include <vector>

namespace needle {

kernels::Precision precision_of(const NdArray& array) {
  using enum kernels::Precision;
  assert(array.type().is_float());
  if (array.type() == kBfloat16) return bf16;
  return array.type() == kFloat16 ? f16 : array.type() == kFloat32 ? f32 : f64;
}

void read_floats(const NdArray& array, std::span<float> out) {
  const std::size_t cols = array.cols();
  for (std::size_t row = 0, rows = array.rows(); row < rows; ++row)
    kernels::widen(precision_of(array), array.row(row), array.col_stride(),
                   out.subspan(row * cols, cols));
}

void check_values(std::string_view name, const NdArray& array, Range range) {
  const float limit = range == Range::f16 ? 65520 : HUGE_VALF;  // 65520 rounds up to infinity
  std::vector<float> values(array.cols());
  for (std::size_t row = 0, rows = array.rows(); row < rows; ++row) {
    kernels::widen(precision_of(array), array.row(row), array.col_stride(), values);
    for (std::size_t col = 0; col < values.size(); ++col) {
      if (std::abs(values[col]) < limit) continue;
      const std::size_t position = row * values.size() + col;
      const double value = array.number(position);
      const std::string place = fmt::format("{} {}", name, describe_index(array.shape(), position));
      if (!std::isfinite(value))
        fail("{} is {}; expected a finite number", place, std::isnan(value) ? "NaN" : "infinite");
      if (range == Range::f32) fail("{} is {}, which overflows f32", place, value);
      fail("{} is {}, which overflows f16; expected -65504 to 65504", place, value);
    }
  }
}

}  // namespace needle
