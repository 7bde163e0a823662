// The members of Routines, for each file that compiles them.
#pragma once

#include <Eigen/Core>

#include "dense/routines.h"

namespace needle::train {
namespace {

using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Line = Eigen::Array<float, 1, Eigen::Dynamic>;

inline auto stored(const Operand& m) {
  return Eigen::Map<const RowMajor, 0, Eigen::OuterStride<>>(m.values, m.rows, m.cols,
                                                             Eigen::OuterStride<>(m.stride));
}

inline void add_eigen_product(float* out, Index stride, const Operand& a, const Operand& b,
                              float factor) {
  Eigen::Map<RowMajor, 0, Eigen::OuterStride<>> result(out, a.is_transposed ? a.cols : a.rows,
                                                       b.is_transposed ? b.rows : b.cols,
                                                       Eigen::OuterStride<>(stride));
  if (a.is_transposed)
    result.noalias() += factor * stored(a).transpose() * stored(b);
  else if (b.is_transposed)
    result.noalias() += factor * stored(a) * stored(b).transpose();
  else
    result.noalias() += factor * stored(a) * stored(b);
}

inline void softmax(float* values, Index count) {
  constexpr float kFloor = -60;  // keeps later products clear of slow subnormals
  Eigen::Map<Line> line(values, count);
  line = (line - line.maxCoeff()).max(kFloor).exp();
  line *= 1 / line.sum();
}

inline void round_block(const RoundingBlock& block) {
  const auto row = [&](float* matrix, Index i) {
    return Eigen::Map<Line>(matrix + i * block.width, block.width);
  };
  const float* const codebook = block.codebook;
  Line units(block.width);
  for (Index j = 0; j < block.columns; ++j) {
    const Eigen::Map<const Line> norms(block.norms[j], block.width);
    units = row(block.weights, j) / norms;
    float* __restrict levels = row(block.levels, j).setConstant(codebook[0]).data();
    for (Index k = 1; k < block.codebook_size; ++k) {
      const float level = codebook[k];
      const float threshold = (codebook[k - 1] + level) / 2;
      for (Index i = 0; i < block.width; ++i) levels[i] = units[i] > threshold ? level : levels[i];
    }
    const float* feedback = block.feedback.values + j * block.feedback.stride;
    row(block.weights, j) =
        (row(block.weights, j) - row(block.levels, j) * norms) * (1 / feedback[j]);
    for (Index later = j + 1; later < block.columns; ++later)
      row(block.weights, later) -= feedback[later] * row(block.weights, j);
  }
}

constexpr Routines kCompiledRoutines{add_eigen_product, softmax, round_block};

}  // namespace
}  // namespace needle::train
