#include "network/layer.h"

namespace needle::train {

Layer::Layer(const Context& context, const LayerWeights& weights, Layer* prefix)
    : c_(context),
      w_(weights.attention),
      lanes_(context, weights.lanes),
      attention_(context, weights.attention, prefix != nullptr ? &prefix->attention_ : nullptr),
      mlp_(context, weights.mlp) {
  if (weights.engram)
    engram_.emplace(context, *weights.engram,
                    prefix != nullptr && prefix->engram_ ? &*prefix->engram_ : nullptr);
}

Matrix Layer::normed_input() const {
  Matrix h(x_.rows(), x_.cols());
  c_.workers.each_token(h.rows(), [&](Index t) {
    vector_kernels().norm(&x_(t, 0), w_.norm_in.data(), &h(t, 0), c_.g.d);
  });
  return h;
}

Matrix Layer::begin(Matrix state) {
  x_ = block_input_ = lanes_.read(std::move(state));
  if (engram_) engram_->forward(x_);
  return normed_input();
}

Matrix Layer::attend(const Matrix& input) {
  attention_.forward(c_.workers.product(plain(input), transposed(w_.in_proj)));
  return attention_.gated();
}

Matrix Layer::finish(const Matrix& input) {
  branch_ = c_.workers.product(plain(input), transposed(w_.out_proj));
  Matrix x(x_.rows(), x_.cols());
  c_.workers.each_token(x.rows(), [&](Index t) {
    vector_kernels().norm(&branch_(t, 0), w_.post_norm.data(), &x(t, 0), c_.g.d);
    x.row(t) += x_.row(t);
  });
  mlp_.forward(x);
  x -= std::exchange(block_input_, {});
  return lanes_.write(std::move(x));
}

Matrix Layer::backward(const Matrix& d_next,
                       const std::function<void(const ProductGradients&)>& on_products) {
  const Matrix d_change = lanes_.back_through_write(d_next);
  Matrix d_x = d_change;
  mlp_.backward(d_x);

  Matrix d_branch(d_x.rows(), d_x.cols());
  c_.workers.each_token(d_x.rows(), [&](Index t) {
    d_branch.row(t) = d_x.row(t);
    back_through_norm(&branch_(t, 0), w_.post_norm.data(), &d_branch(t, 0), c_.g.d);
  });
  const Matrix d_projected =
      attention_.backward(c_.workers.product(plain(d_branch), plain(w_.out_proj)));
  on_products({normed_input(), d_projected, attention_.gated(), d_branch});

  Matrix d_h = c_.workers.product(plain(d_projected), plain(w_.in_proj));
  c_.workers.each_token(d_x.rows(), [&](Index t) {
    back_through_norm(&x_(t, 0), w_.norm_in.data(), &d_h(t, 0), c_.g.d);
    d_x.row(t) += d_h.row(t);
  });
  if (engram_) engram_->backward(d_x);
  d_x -= d_change;
  return lanes_.back_through_read(d_next, d_x);
}

}  // namespace needle::train
