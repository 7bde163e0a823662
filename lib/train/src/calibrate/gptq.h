// Rounding a matrix so that its outputs change least, and not its weights: GPTQ (Frantar et al.,
// 2022), for groups that are rotated and share a norm.
#pragma once

#include "dense/workers.h"
#include "needle/export/editor.h"

namespace needle::train {

// What is known of a matrix's inputs: X from the float model, and Y from the rounded one.
class InputMoments {
 public:
  explicit InputMoments(Index cols) : hessian_(Matrix::Zero(cols, cols)), drift_(hessian_) {}

  void add(Workers& workers, const Matrix& exact, const Matrix& rounded);

  // Y^T Y
  const Matrix& hessian() const { return hessian_; }

  // The matrix M for which W + W M gives, from Y, the outputs that W gives from X:
  // (X - Y)^T Y (Y^T Y + damping)^-1
  Matrix refit() const;

 private:
  Matrix hessian_;
  Matrix drift_;  // (X - Y)^T Y
};

// Rounds matrices whose inputs have one Hessian.
class Gptq {
 public:
  // This share of the mean of the Hessian's diagonal is added to it.
  static constexpr float kUsualDamping = 0.01F;

  Gptq(const Matrix& hessian, std::size_t group, float damping = kUsualDamping);

  // `weights` become rows of the tensor, from `first_row`. It runs on this thread.
  void round(const Matrix& weights, const ArchiveEditor& editor, const Tensor& tensor,
             Index first_row) const;

  // The most rows that round() is quick for.
  static constexpr Index kRows = 32;

 private:
  Matrix choose_levels(const Matrix& rotated, Matrix& norms,
                       const std::vector<float>& codebook) const;
  void refit_norms(const Matrix& rotated, const Matrix& levels, Matrix& norms) const;

  Index group_;
  Matrix hessian_;            // rotated, and damped
  std::vector<Index> order_;  // in which columns are rounded: those with the largest inputs first
  Matrix feedback_;           // in that order, the upper Cholesky factor of the Hessian's inverse
};

}  // namespace needle::train
