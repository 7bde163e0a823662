#pragma once

#include <functional>
#include <optional>

#include "network/attention.h"
#include "network/engram.h"
#include "network/lane_mixer.h"
#include "network/mlp.h"

namespace needle::train {

// What the backward pass knows of a layer's two large products. The gradient of a product's matrix
// would be d_output^T input.
struct ProductGradients {
  const Matrix& in_proj_input;
  const Matrix& d_in_proj_output;
  const Matrix& out_proj_input;
  const Matrix& d_out_proj_output;
};

// One layer over one pack. The forward pass has three stages, so that calibration can stop at the
// input of either product.
class Layer {
 public:
  Layer(const Context& context, const LayerWeights& weights, Layer* prefix);

  Matrix begin(Matrix state);          // returns in_proj's input
  Matrix attend(const Matrix& input);  // returns out_proj's input
  Matrix finish(const Matrix& input);  // returns the next state
  Matrix forward(Matrix state) { return finish(attend(begin(std::move(state)))); }

  // Returns the gradient of the state.
  Matrix backward(const Matrix& d_next,
                  const std::function<void(const ProductGradients&)>& on_products);

 private:
  Matrix normed_input() const;

  Context c_;
  const AttentionWeights& w_;
  LaneMixer lanes_;
  std::optional<Engram> engram_;
  Attention attention_;
  Mlp mlp_;

  Matrix block_input_;  // only during the forward pass
  Matrix x_;            // after the engram
  Matrix branch_;       // out_proj's output
};

}  // namespace needle::train
