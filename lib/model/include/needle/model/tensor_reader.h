#pragma once

#include <cstddef>
#include <vector>

#include "needle/formats/archive.h"
#include "needle/kernels/cq.h"
#include "needle/kernels/kernel_set.h"

namespace needle::model {

// A tensor of any type, left in the archive and read a row at a time as floats. A row is the last
// axis. Packed rows are dequantised with the codebook's float levels, not the rounded ones.
class TensorReader {
 public:
  TensorReader() = default;
  TensorReader(const Archive& archive, const Tensor& tensor, const kernels::KernelSet& kernels);

  std::size_t rows() const { return rows_; }
  std::size_t cols() const { return cols_; }

  // The floats that read() writes to `out`. Those past cols() are padding.
  std::size_t padded_cols() const {
    return tensor_->dtype == Dtype::cq ? packed_.padded_cols() : cols_;
  }

  void read(std::size_t row, float* out) const;
  std::vector<float> read_all() const;

  // Starts to bring a packed row in from memory.
  void prefetch(std::size_t row) const;

  // From now on it reads this copy of the tensor's bytes.
  void read_from(const std::uint8_t* copy);

  const Tensor& tensor() const { return *tensor_; }
  const kernels::CqMatrix& packed() const { return packed_; }  // if the tensor is CQ

 private:
  const Tensor* tensor_ = nullptr;
  const std::uint8_t* bytes_ = nullptr;
  const kernels::KernelSet* kernels_ = nullptr;
  std::size_t rows_ = 0;
  std::size_t cols_ = 0;
  kernels::CqMatrix packed_;
};

}  // namespace needle::model
