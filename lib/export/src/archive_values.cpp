#include "needle/export/archive_values.h"

#include <algorithm>
#include <cmath>

#include "needle/export/bits_map.h"
#include "needle/kernels/cq.h"
#include "needle/kernels/kernel_set.h"
#include "values.h"

namespace needle {
namespace {

NdArray dequantized(const Archive& archive, const Tensor& tensor, bool with_stored_norms) {
  const kernels::KernelSet& set = kernels::kScalar;
  const auto matrix = kernels::CqMatrix::view(tensor.bytes.data(), tensor.shape[0], tensor.shape[1],
                                              tensor.group, tensor.bits, archive.codebooks());
  std::vector<float> values(matrix.rows * matrix.cols);
  std::vector<float> row(matrix.padded_cols());
  for (std::size_t r = 0; r < matrix.rows; ++r) {
    kernels::expand_row(matrix, r, row);
    for (std::size_t g = 0; g < matrix.groups(); ++g) {
      float* group = &row[g * matrix.group];
      const std::size_t count = std::min(matrix.group, matrix.cols - g * matrix.group);
      set.hadamard(group, matrix.group);
      float factor = 1;
      if (with_stored_norms) {
        const float length = std::sqrt(set.dot(group, group, count));
        const float norm = std::abs(kernels::to_float(matrix.norm(r * matrix.groups() + g)));
        factor = length > 0 ? norm / length : 0;
      }
      set.scale_add(&values[r * matrix.cols + g * matrix.group], 0, group, factor, count);
    }
  }
  return NdArray::of_floats(tensor.shape, std::move(values));
}

}  // namespace

NdArray values_of(const Archive& archive, const Tensor& tensor) {
  if (tensor.dtype == Dtype::cq) return dequantized(archive, tensor, false);
  return {tensor.dtype == Dtype::f16 ? kFloat16 : kFloat32, tensor.shape, Blob{tensor.bytes}};
}

NdArray unrounded(const Archive& archive, const Tensor& matrix) {
  return dequantized(archive, matrix, true);
}

// The map has q_proj's width as its default, and a key for each kind of matrix that differs.
std::string describe_widths(const Archive& archive) {
  const std::size_t usual = archive.tensor(Role::q_proj).bits;
  std::string keys;
  for (const Tensor& tensor : archive.tensors()) {
    const bool is_layer = tensor.scope == TensorSpec::Scope::layer;
    if (tensor.dtype != Dtype::cq || tensor.bits == usual ||
        tensor.scope == TensorSpec::Scope::head || (is_layer && tensor.index > 0))
      continue;
    keys += fmt::format(",{}={}", is_layer ? fmt::format("attn.{}", tensor.stem) : tensor.name(),
                        nominal_bits(tensor.bits));
  }
  const std::string text =
      fmt::format("{}{}{}", keys.empty() ? "" : "default=", nominal_bits(usual), keys);
  const BitsMap map = BitsMap::parse(text);
  const auto agrees = [&](const Tensor& tensor) {
    return tensor.dtype != Dtype::cq || tensor.bits == map.width_of(tensor);
  };
  return std::ranges::all_of(archive.tensors(), agrees) ? text : "";
}

double relative_difference(const NdArray& values, const NdArray& reference) {
  std::vector<float> row(values.cols());
  std::vector<float> wanted(row.size());
  double signal = 0;
  double noise = 0;
  for (std::size_t r = 0, rows = values.rows(); r < rows; ++r) {
    kernels::widen(precision_of(values), values.row(r), values.col_stride(), row);
    kernels::widen(precision_of(reference), reference.row(r), reference.col_stride(), wanted);
    for (std::size_t i = 0; i < row.size(); ++i) {
      signal += double{wanted[i]} * wanted[i];
      noise += double{row[i] - wanted[i]} * (row[i] - wanted[i]);
    }
  }
  return noise == 0 ? 0 : std::sqrt(noise / signal);
}

}  // namespace needle
