#include "matrix.h"

#include <algorithm>

#include "exact.h"

namespace needle::model {

ProductInput::ProductInput(const Arithmetic& arithmetic, std::size_t capacity, std::size_t max_cols,
                           std::size_t group)
    : kernels_(*arithmetic.kernels) {
  if (!arithmetic.exact) buffer_.emplace(capacity, max_cols, group);
  floats_.resize(buffer_ ? buffer_->max_padded_cols() : capacity * max_cols);
}

void ProductInput::reshape(std::size_t rows, std::initializer_list<const Matrix*> matrices) {
  const std::size_t cols = (*matrices.begin())->source_.cols();
  kernels::InputForms forms;
  for (const Matrix* matrix : matrices)
    if (matrix->packed_) forms.add(matrix->packed_->matrix());
  // Even a write of the same values would evict this object from the other threads' CPU caches.
  if (rows == rows_ && cols == cols_ && forms == forms_) return;
  rows_ = rows;
  cols_ = cols;
  forms_ = forms;
  if (buffer_) quantized_ = buffer_->rows(rows, cols, forms);
}

void ProductInput::set_row(std::size_t row, const float* values) {
  if (buffer_)
    kernels_.quantize(values, quantized_, row, floats_.data());
  else
    std::copy_n(values, cols_, &floats_[row * cols_]);
}

Matrix::Matrix(const TensorReader& source) : source_(source) {
  if (source.tensor().dtype != Dtype::f32) rebuilt_ = source.read_all();
  dense_ = rebuilt_.empty() ? source.tensor().values<float>().data() : rebuilt_.data();
}

Matrix::Matrix(const TensorReader& source, const kernels::IntegerLevels& levels,
               const kernels::KernelSet& set)
    : source_(source), packed_(std::in_place, source.packed(), levels, set) {}

void Matrix::multiply(const ProductInput& input, std::size_t first, std::size_t count, float* out,
                      std::size_t out_stride) const {
  if (packed_)
    input.kernels_.multiply(packed_->matrix(), first, count, input.quantized_, out, out_stride);
  else
    exact::kernels_for(input.kernels_)
        .multiply(dense_ + first * input.cols_, count, input.cols_, input.floats_.data(),
                  input.rows_, out, out_stride);
}

void Matrix::read(std::size_t row, float* out, const kernels::KernelSet& set) const {
  const std::size_t cols = source_.cols();
  if (!packed_) {
    std::copy_n(dense_ + row * cols, cols, out);
    return;
  }
  const std::size_t group = source_.packed().group;
  packed_->expand_row(row, {out, source_.padded_cols()});
  for (std::size_t i = 0; i < cols; i += group) set.hadamard(out + i, group);
}

}  // namespace needle::model
