#include "matrix.h"

#include <algorithm>

#include "exact.h"

namespace needle::model {

ProductInput::ProductInput(const Arithmetic& arithmetic, std::size_t capacity, std::size_t max_cols,
                           std::size_t group, bool for_narrow_levels)
    : kernels_(*arithmetic.kernels), for_narrow_levels_(for_narrow_levels) {
  if (!arithmetic.exact) buffer_.emplace(capacity, max_cols, group);
  floats_.resize(buffer_ ? buffer_->max_padded_cols() : capacity * max_cols);
}

void ProductInput::reshape(std::size_t rows, std::size_t cols) {
  // Even a write of the same values would evict this object from the other threads' CPU caches.
  if (rows == rows_ && cols == cols_) return;
  rows_ = rows;
  cols_ = cols;
  if (buffer_) quantized_ = buffer_->rows(rows, cols, for_narrow_levels_);
}

void ProductInput::set_row(std::size_t row, const float* values) {
  if (buffer_)
    kernels_.quantize(values, quantized_, row, floats_.data());
  else
    std::copy_n(values, cols_, &floats_[row * cols_]);
}

Matrix::Matrix(const TensorReader& source) {
  if (source.tensor().dtype != Dtype::f32) rebuilt_ = source.read_all();
  dense_ = rebuilt_.empty() ? source.tensor().values<float>().data() : rebuilt_.data();
}

Matrix::Matrix(const TensorReader& source, const kernels::IntegerLevels& levels,
               const kernels::KernelSet& set)
    : packed_(std::in_place, source.packed(), levels, set) {}

void Matrix::multiply(const ProductInput& input, std::size_t first, std::size_t count, float* out,
                      std::size_t out_stride, kernels::Lookahead* lookahead) const {
  kernels::Lookahead nothing;
  if (packed_)
    input.kernels_.multiply(packed_->matrix(), first, count, input.quantized_, out, out_stride,
                            lookahead != nullptr ? *lookahead : nothing);
  else
    exact::kernels_for(input.kernels_)
        .multiply(dense_ + first * input.cols_, count, input.cols_, input.floats_.data(),
                  input.rows_, out, out_stride);
}

}  // namespace needle::model
