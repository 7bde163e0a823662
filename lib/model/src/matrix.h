// Weight matrices and their inputs. The exact path multiplies floats; the tuned path multiplies
// packed weights by rounded inputs. Only this and the cache's layout differ between the two.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/kernels/kernel_set.h"
#include "needle/kernels/packed.h"
#include "needle/model/options.h"
#include "needle/model/tensor_reader.h"

namespace needle::model {

class Matrix;

// The input rows of a product. The tuned path quantises them once, for any number of matrices.
class alignas(kernels::kCacheLine) ProductInput {
 public:
  // `group` is that of the matrices, if they are packed.
  ProductInput(const Arithmetic& arithmetic, std::size_t capacity, std::size_t max_cols,
               std::size_t group);

  // Makes it an input of these matrices, which are equally wide. Call set_row() for every row
  // afterwards.
  void reshape(std::size_t rows, std::initializer_list<const Matrix*> matrices);
  void set_row(std::size_t row, const float* values);

  std::size_t rows() const { return rows_; }
  std::size_t cols() const { return cols_; }

 private:
  friend class Matrix;

  const kernels::KernelSet& kernels_;
  std::optional<kernels::QuantizedBuffer> buffer_;
  kernels::InputForms forms_;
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

  // For the tuned path. It is ready once packed() has been given its memory.
  Matrix(const TensorReader& source, const kernels::IntegerLevels& levels,
         const kernels::KernelSet& set);

  // Null on the exact path.
  kernels::PackedWeights* packed() { return packed_ ? &*packed_ : nullptr; }
  const TensorReader& source() const { return source_; }

  // out[t * out_stride + i] = (row first + i) . (input row t), for i < count.
  void multiply(const ProductInput& input, std::size_t first, std::size_t count, float* out,
                std::size_t out_stride) const;

  // Where the index-th of `parts` equal parts of its packed bytes starts. Null on the exact path.
  const std::uint8_t* part(std::size_t index, std::size_t parts) const {
    return packed_ ? packed_->matrix().tiles + packed_->bytes() / parts * index : nullptr;
  }

  // What source().read() gives, without touching the archive.
  void read(std::size_t row, float* out, const kernels::KernelSet& set) const;

 private:
  friend class ProductInput;

  TensorReader source_;
  std::optional<kernels::PackedWeights> packed_;
  std::vector<float> rebuilt_;
  const float* dense_ = nullptr;
};

}  // namespace needle::model
