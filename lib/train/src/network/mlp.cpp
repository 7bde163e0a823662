#include "network/mlp.h"

namespace needle::train {
namespace {

void scale_columns(Matrix& rows, const Matrix& diagonal) {
  rows.array().rowwise() *= diagonal.row(0).array();
}

}  // namespace

Matrix Mlp::normed(Index first, Index count) const {
  Matrix h(count, d_);
  for (Index i = 0; i < count; ++i)
    vector_kernels().norm(&x_(first + i, 0), w_.pre_hada.data(), &h(i, 0), d_);
  return h;
}

Matrix Mlp::padded(const Matrix& rows) const {
  Matrix wide(rows.rows(), n_);
  wide.leftCols(d_) = rows;
  wide.rightCols(n_ - d_).setZero();
  return wide;
}

// The Hadamard transform, or a Kronecker stage with the permutation that follows it. The way back
// is the transpose.
void Mlp::transform(Matrix& z, std::size_t stage, Way way) const {
  if (!is_kronecker()) {
    for (Index t = 0; t < z.rows(); ++t) vector_kernels().hadamard(&z(t, 0), n_);
    return;
  }
  const bool is_permuted = stage < w_.permutations.size();
  Matrix spare = Matrix::Zero(z.rows(), n_);
  if (way == Way::back && is_permuted) {
    for (Index t = 0; t < z.rows(); ++t)
      for (Index i = 0; i < n_; ++i) spare(t, w_.permutations[stage][i]) += z(t, i);
    z.swap(spare);
    spare.setZero();
  }

  // Each token is a small matrix. Stacked, they take their right factor in one product.
  const Matrix& left = w_.left[stage];
  const Matrix& right = w_.right[stage];
  Eigen::Map<Matrix> stacked(z.data(), z.rows() * left.rows(), right.rows());
  Eigen::Map<Matrix> half_done(spare.data(), stacked.rows(), stacked.cols());
  add_product(half_done, plain(stacked), way == Way::forward ? plain(right) : transposed(right));
  z.setZero();
  for (Index row = 0; row < stacked.rows(); row += left.rows())
    add_product(stacked.middleRows(row, left.rows()),
                way == Way::forward ? transposed(left) : plain(left),
                plain(half_done.middleRows(row, left.rows())));

  if (way == Way::forward && is_permuted) {
    for (Index t = 0; t < z.rows(); ++t)
      for (Index i = 0; i < n_; ++i) spare(t, i) = z(t, w_.permutations[stage][i]);
    z.swap(spare);
  }
}

// softmax(h cond_v). Generation 2 has no columns of it.
Matrix Mlp::shares_of(const Matrix& h) const {
  if (!is_kronecker()) return {h.rows(), 0};
  Matrix shares = product(plain(h), plain(w_.cond_v));
  for (Index t = 0; t < h.rows(); ++t) routines().softmax(&shares(t, 0), shares.cols());
  return shares;
}

// d2 (1 + shares cond_u)
Matrix Mlp::gains_of(const Matrix& shares) const {
  Matrix gains = Matrix::Ones(shares.rows(), n_);
  if (is_kronecker()) add_product(gains, plain(shares), plain(w_.cond_u));
  scale_columns(gains, w_.d2);
  return gains;
}

Matrix Mlp::activation_input(const Matrix& spread, const Matrix& gains) const {
  Matrix input = spread.cwiseProduct(gains);
  if (is_kronecker()) input.rowwise() += w_.b2.row(0);
  return input;
}

void Mlp::forward(Matrix& x) {
  x_ = x;
  spread_.resize(x.rows(), n_);
  c_.workers.each_tile(x.rows(), [&](Index first, Index count) {
    const Matrix h = normed(first, count);
    Matrix z = padded(h);
    scale_columns(z, w_.d1);
    transform(z, 0, Way::forward);
    spread_.middleRows(first, count) = z;

    z = activation_input(z, gains_of(shares_of(h)));
    vector_kernels().gate(z.data(), z.data(), z.size());  // SiLU
    transform(z, 1, Way::forward);
    scale_columns(z, w_.d3);
    if (is_kronecker()) {
      transform(z, 2, Way::forward);
      scale_columns(z, w_.d4);
    }
    x.middleRows(first, count) += z.leftCols(d_);
  });
}

void Mlp::backward(Matrix& d_x) const {
  c_.workers.each_tile(d_x.rows(), [&](Index first, Index count) {
    Matrix d_z = padded(d_x.middleRows(first, count));
    if (is_kronecker()) {
      scale_columns(d_z, w_.d4);
      transform(d_z, 2, Way::back);
    }
    scale_columns(d_z, w_.d3);
    transform(d_z, 1, Way::back);

    const Matrix spread = spread_.middleRows(first, count);
    const Matrix shares = shares_of(normed(first, count));
    const Matrix gains = gains_of(shares);
    const Matrix input = activation_input(spread, gains);
    const Matrix sigmoid = logistic(input);
    d_z.array() *= sigmoid.array() * (1 + input.array() * (1 - sigmoid.array()));

    Matrix d_h = Matrix::Zero(count, d_);
    if (is_kronecker()) {
      Matrix d_gains = d_z.cwiseProduct(spread);
      scale_columns(d_gains, w_.d2);
      Matrix d_shares = product(plain(d_gains), transposed(w_.cond_u));
      for (Index t = 0; t < count; ++t)
        d_shares.row(t) =
            shares.row(t).array() * (d_shares.row(t).array() - d_shares.row(t).dot(shares.row(t)));
      add_product(d_h, plain(d_shares), transposed(w_.cond_v));
    }
    d_z.array() *= gains.array();
    transform(d_z, 0, Way::back);
    scale_columns(d_z, w_.d1);
    d_h += d_z.leftCols(d_);
    for (Index t = 0; t < count; ++t)
      back_through_norm(&x_(first + t, 0), w_.pre_hada.data(), &d_h(t, 0), d_);
    d_x.middleRows(first, count) += d_h;
  });
}

}  // namespace needle::train
