// Weight matrices and their inputs. The exact path multiplies floats; the tuned path multiplies
// packed weights by int8 inputs. Only this and the cache's layout differ between the two.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/kernels/kernel_set.h"
#include "needle/kernels/packed.h"
#include "needle/model/options.h"
#include "needle/model/tensor_reader.h"

namespace needle::model {

// The input rows of a product. The tuned path quantises them once, for any number of matrices.
class alignas(kernels::kCacheLine) ProductInput {
 public:
  // `group` is that of the matrices, if they are packed. An input for no matrix that is_narrow()
  // takes less time to round if it is told so.
  ProductInput(const Arithmetic& arithmetic, std::size_t capacity, std::size_t max_cols,
               std::size_t group, bool for_narrow_levels = true);

  // Call set_row() for every row afterwards.
  void reshape(std::size_t rows, std::size_t cols);
  void set_row(std::size_t row, const float* values);

  std::size_t rows() const { return rows_; }
  std::size_t cols() const { return cols_; }

 private:
  friend class Matrix;

  const kernels::KernelSet& kernels_;
  bool for_narrow_levels_;
  std::optional<kernels::QuantizedBuffer> buffer_;
  kernels::QuantizedRows quantized_{};
  kernels::Buffer<float> floats_;  // the exact path's rows, or scratch for rotating one
  std::size_t cols_ = 0;
  std::size_t rows_ = 0;
};

class Matrix {
 public:
  Matrix() = default;

  // For the exact path: a float32 tensor is used where it lies, and any other is dequantised.
  explicit Matrix(const TensorReader& source);

  // For the tuned path.
  Matrix(const TensorReader& source, const kernels::IntegerLevels& levels,
         const kernels::KernelSet& set);

  // out[t * out_stride + i] = (row first + i) . (input row t), for i < count.
  void multiply(const ProductInput& input, std::size_t first, std::size_t count, float* out,
                std::size_t out_stride, kernels::Lookahead* lookahead = nullptr) const;

  bool is_narrow() const { return packed_ && packed_->matrix().narrow; }

 private:
  std::optional<kernels::PackedWeights> packed_;
  std::vector<float> rebuilt_;
  const float* dense_ = nullptr;
};

}  // namespace needle::model
