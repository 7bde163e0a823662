#include "lanes.h"

#include <algorithm>

namespace needle::model {

Lanes::Lanes(const Model& model)
    : weights_(model.weights()),
      kernels_(model.kernels()),
      n_(model.geometry().lanes),
      d_(model.geometry().d),
      state_(Tile::kMostRows, n_ * d_),
      blend_(Tile::kMostRows, d_),
      coefficients_(Tile::kMostRows, n_ + n_ * n_),
      input_(model.arithmetic(), Tile::kMostRows, n_ * d_, weights_.group) {}

void Lanes::fill(std::size_t row, const float* x) {
  for (std::size_t lane = 0; lane < n_; ++lane) std::copy_n(x, d_, state_[row] + lane * d_);
}

void Lanes::read(std::size_t layer, RowBuffer& x) {
  const LayerWeights& w = weights_.layers[layer];
  layer_ = layer;
  is_write_prepared_ = false;
  input_.reshape(rows_, {&weights_.phi_pre, &weights_.phi_post, &weights_.phi_res});
  for (std::size_t i = 0; i < rows_; ++i) {
    unit_scales_[i] = kernels_.unit_scale(state_[i], n_ * d_);
    input_.set_row(i, state_[i]);
  }
  weights_.phi_pre.multiply(input_, layer * n_, n_, coefficients_[0], coefficients_.stride());
  for (std::size_t i = 0; i < rows_; ++i)
    kernels_.lane_gates(coefficients_[i], n_, unit_scales_[i], w.mixing_scale, w.mixing_bias, n_,
                        1);
  for (std::size_t i = 0; i < rows_; ++i) {
    kernels_.blend_lanes(state_[i], n_, d_, coefficients_[i], blend_[i]);
    std::copy_n(blend_[i], d_, x[i]);
  }
}

void Lanes::prepare_write() {
  const LayerWeights& w = weights_.layers[layer_];
  const std::size_t stride = coefficients_.stride();
  weights_.phi_post.multiply(input_, layer_ * n_, n_, coefficients_[0], stride);
  weights_.phi_res.multiply(input_, layer_ * n_ * n_, n_ * n_, coefficients_[0] + n_, stride);
  for (std::size_t i = 0; i < rows_; ++i)
    kernels_.lane_gates(coefficients_[i], n_ + n_ * n_, unit_scales_[i], w.mixing_scale + n_,
                        w.mixing_bias + n_, n_, 2);
  kernels_.sinkhorn(coefficients_[0] + n_, stride, rows_, n_);
  is_write_prepared_ = true;
}

void Lanes::write(RowBuffer& x) {
  if (!is_write_prepared_) prepare_write();
  for (std::size_t i = 0; i < rows_; ++i)
    kernels_.mix_lanes(state_[i], n_, d_, coefficients_[i] + n_, coefficients_[i], blend_[i], x[i]);
}

void Lanes::mean(std::size_t row, float* out) {
  float weights[Geometry::kMaxLanes];
  std::fill_n(weights, n_, 1 / static_cast<float>(n_));
  kernels_.blend_lanes(state_[row], n_, d_, weights, out);
}

}  // namespace needle::model
