#include "network/engram.h"

#include <cmath>

#include "needle/model/engram_hash.h"

namespace needle::train {

Matrix look_up_ngrams(const Context& context, const model::TensorReader& tables) {
  const Geometry& g = context.g;
  Matrix found = Matrix::Zero(context.pack.size(), index(g.engram_tables * g.engram_sub_dim));
  context.workers.each_token(found.rows(), [&](Index t) {
    const std::span<const TokenId> so_far = context.pack.so_far(t);
    std::vector<float> row(tables.padded_cols());
    for (std::size_t table = 0; table < g.engram_tables; ++table) {
      const std::size_t order = model::engram_order(g, table);
      if (order > so_far.size()) continue;
      tables.read(model::engram_row(g, table, so_far.last(order)), row.data());
      std::copy_n(row.begin(), g.engram_sub_dim, &found(t, index(table * g.engram_sub_dim)));
    }
  });
  return found;
}

Engram::Engram(const Context& context, const EngramWeights& weights, const Engram* prefix)
    : c_(context) {
  const Matrix found = look_up_ngrams(c_, weights.tables);
  keys_ = c_.workers.product(plain(found), transposed(weights.key_proj));
  projected_ = c_.workers.product(plain(found), transposed(weights.value_proj));
  values_.resizeLike(projected_);
  c_.workers.each_token(found.rows(), [&](Index t) {
    keys_.row(t) *=
        vector_kernels().unit_scale(&keys_(t, 0), c_.g.d) / std::sqrt(static_cast<float>(c_.g.d));
    convolve(c_.pack, t, weights.taps, index(c_.g.engram_dilation), projected_,
             prefix != nullptr ? &prefix->projected_ : nullptr, &values_(t, 0));
  });
}

void Engram::forward(Matrix& x) {
  const kernels::KernelSet& k = vector_kernels();
  x_ = x;
  gates_.resize(1, x.rows());
  c_.workers.each_token(x.rows(), [&](Index t) {
    gates_(t) =
        1 / (1 + std::exp(-k.dot(&x(t, 0), &keys_(t, 0), c_.g.d) * k.unit_scale(&x(t, 0), c_.g.d)));
    k.scale_add(&x(t, 0), 1, &values_(t, 0), gates_(t), c_.g.d);
  });
}

void Engram::backward(Matrix& d_x) const {
  c_.workers.each_token(d_x.rows(), [&](Index t) {
    Matrix d_unit = keys_.row(t) * (d_x.row(t).dot(values_.row(t)) * gates_(t) * (1 - gates_(t)));
    back_through_norm(&x_(t, 0), nullptr, d_unit.data(), c_.g.d);
    d_x.row(t) += d_unit;
  });
}

}  // namespace needle::train
