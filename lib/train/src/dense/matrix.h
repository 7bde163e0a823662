// Matrices have a row for each token, unless they are weights.
#pragma once

#include <cstddef>

#include <Eigen/Core>

#include "dense/routines.h"
#include "needle/kernels/dispatch.h"

namespace needle::train {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr Index index(std::size_t size) { return static_cast<Index>(size); }

inline const kernels::KernelSet& vector_kernels() {
  static const kernels::KernelSet& fastest = *kernels::usable_kernels().front();
  return fastest;
}

// `m` is a Matrix, or a block or a map of one.
template <typename Stored>
Operand plain(const Stored& m) {
  return {m.data(), m.rows(), m.cols(), m.outerStride(), false};
}

template <typename Stored>
Operand transposed(const Stored& m) {
  return {m.data(), m.rows(), m.cols(), m.outerStride(), true};
}

inline Operand transposed(Operand m) {
  m.is_transposed = !m.is_transposed;
  return m;
}

inline Index rows_of(const Operand& m) { return m.is_transposed ? m.cols : m.rows; }
inline Index cols_of(const Operand& m) { return m.is_transposed ? m.rows : m.cols; }

// out += factor * a * b, on this thread.
template <typename Out>
void add_product(Out&& out, const Operand& a, const Operand& b, float factor = 1) {
  routines().add_product(out.data(), out.outerStride(), a, b, factor);
}

inline Matrix product(const Operand& a, const Operand& b, float factor = 1) {
  Matrix out = Matrix::Zero(rows_of(a), cols_of(b));
  add_product(out, a, b, factor);
  return out;
}

inline Matrix logistic(const Matrix& x) { return (1 + (-x.array()).min(80).exp()).inverse(); }

// For y = gain * unit(x), turns the gradient of y into that of x, in place. `gain` may be null.
inline void back_through_norm(const float* x, const float* gain, float* gradient, std::size_t n) {
  const kernels::KernelSet& k = vector_kernels();
  if (gain != nullptr)
    Eigen::Map<Eigen::ArrayXf>(gradient, index(n)) *=
        Eigen::Map<const Eigen::ArrayXf>(gain, index(n));
  const float scale = k.unit_scale(x, n);
  k.scale_add(gradient, scale, x,
              -scale * scale * scale * k.dot(gradient, x, n) / static_cast<float>(n), n);
}

}  // namespace needle::train
