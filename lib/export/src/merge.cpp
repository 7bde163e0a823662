// The arithmetic of adapter.h, in its own file because Eigen is slow to compile.
#include <Eigen/Core>

#include "needle/export/adapter.h"
#include "values.h"

namespace needle {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

std::span<float> values_of(Matrix& matrix) {
  return {matrix.data(), static_cast<std::size_t>(matrix.size())};
}

Matrix read_matrix(const NdArray& array) {
  Matrix matrix(array.rows(), array.cols());
  read_floats(array, values_of(matrix));
  return matrix;
}

void merge_into(std::span<float> out, const NdArray& kernel, const Adapter::Factors& factors,
                float scale) {
  if (kernel.shape().size() > 2) {
    const std::size_t step = out.size() / kernel.shape()[0];
    for (std::size_t i = 0; i < kernel.shape()[0]; ++i)
      merge_into(out.subspan(i * step, step), kernel[i], {factors.a[i], factors.b[i]}, scale);
    return;
  }

  // If both factors have the same 16-bit type, their product is rounded to it.
  const kernels::Precision working =
      factors.a.type() == factors.b.type() ? precision_of(factors.a) : kernels::Precision::f32;
  kernels::round_to(working, {&scale, 1});
  const Matrix a = read_matrix(factors.a);
  const Matrix b = read_matrix(factors.b);
  read_floats(kernel, out);

  constexpr Eigen::Index kRowsAtOnce = 32;  // so that the passes below stay in the cache
  Matrix update;
  for (Eigen::Index row = 0; row < a.rows(); row += kRowsAtOnce) {
    update.noalias() = a.middleRows(row, std::min(kRowsAtOnce, a.rows() - row)) * b;
    kernels::round_to(working, values_of(update));
    update *= scale;
    kernels::round_to(working, values_of(update));
    kernels::round_to(precision_of(kernel), values_of(update));
    const std::span<float> sum = out.subspan(row * b.cols(), update.size());
    Eigen::Map<Matrix>(sum.data(), update.rows(), update.cols()) += update;
    kernels::round_to(precision_of(kernel), sum);
  }
}

}  // namespace

NdArray merge_factors(const NdArray& kernel, const Adapter::Factors& factors, float scale) {
  std::vector<float> values(kernel.size());
  merge_into(values, kernel, factors, scale);
  return NdArray::of_floats(kernel.shape(), std::move(values));
}

}  // namespace needle
