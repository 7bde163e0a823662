#pragma once

#include "network/pack.h"
#include "network/weights.h"

namespace needle::train {

// The network without its layers: from tokens to the first state, and from the last to a loss.
class Ends {
 public:
  // Positions reach up to `longest`. The archive outlives this.
  Ends(const Archive& archive, std::size_t window, std::size_t longest, Workers& workers);

  Context context_for(const Pack& pack) const { return {g_, window_, angles_, workers_, pack}; }

  Matrix embed(const Pack& pack) const;

  // The input of the logits, for each token that has a loss.
  Matrix outputs(const Pack& pack, const Matrix& state) const;

  // The sum of the cross-entropies. If `d_state` is not null, it gets the gradient of that sum.
  double loss(const Pack& pack, const Matrix& state, Matrix* d_state) const;

 private:
  Matrix mean_of_lanes(const Matrix& state, Index token) const;

  const Geometry& g_;
  Index window_;
  Workers& workers_;
  Matrix angles_;
  Matrix embedding_;
  Matrix final_norm_;
};

}  // namespace needle::train
