#include "needle/model/tensor_reader.h"

#include <algorithm>

namespace needle::model {

TensorReader::TensorReader(const Archive& archive, const Tensor& tensor,
                           const kernels::KernelSet& kernels)
    : tensor_(&tensor),
      bytes_(tensor.bytes.data()),
      kernels_(&kernels),
      rows_(element_count(tensor.shape) / tensor.shape.back()),
      cols_(tensor.shape.back()) {
  if (tensor.dtype == Dtype::cq)
    packed_ = kernels::CqMatrix::view(tensor.bytes.data(), rows_, cols_, tensor.group, tensor.bits,
                                      archive.codebooks());
}

void TensorReader::read_from(const std::uint8_t* copy) {
  bytes_ = packed_.codes = copy;
  if (tensor_->dtype == Dtype::cq) packed_.norms = copy + rows_ * packed_.row_bytes();
}

void TensorReader::read(std::size_t row, float* out) const {
  if (tensor_->dtype == Dtype::f32) {
    std::copy_n(reinterpret_cast<const float*>(bytes_) + row * cols_, cols_, out);
  } else if (tensor_->dtype == Dtype::f16) {
    kernels_->widen(reinterpret_cast<const std::uint16_t*>(bytes_) + row * cols_, out, cols_);
  } else {
    kernels::expand_row(packed_, row, {out, padded_cols()});
    for (std::size_t i = 0; i < cols_; i += packed_.group)
      kernels_->hadamard(out + i, packed_.group);
  }
}

std::vector<float> TensorReader::read_all() const {
  std::vector<float> values((rows_ - 1) * cols_ + padded_cols());
  for (std::size_t row = 0; row < rows_; ++row) read(row, &values[row * cols_]);
  values.resize(rows_ * cols_);
  return values;
}

void TensorReader::prefetch(std::size_t row) const {
  if (tensor_->dtype != Dtype::cq) return;
  __builtin_prefetch(packed_.codes + row * packed_.row_bytes());
  __builtin_prefetch(packed_.norms + row * packed_.groups() * sizeof(kernels::Half));
}

}  // namespace needle::model
