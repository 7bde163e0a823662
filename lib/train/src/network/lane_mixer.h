#pragma once

#include "network/pack.h"
#include "network/weights.h"

namespace needle::train {

// Blends the lanes into a block's input, and mixes the block's change back into them.
class LaneMixer {
 public:
  LaneMixer(const Context& context, const LaneWeights& weights)
      : c_(context), w_(weights), n_(index(context.g.lanes)), d_(index(context.g.d)) {}

  // Takes the lanes end to end, and returns the block's input.
  Matrix read(Matrix state);
  // Takes the block's output less its input, and returns the next state.
  Matrix write(Matrix change);

  // These return the gradient of write()'s argument, and of read()'s.
  Matrix back_through_write(const Matrix& d_next) const;
  Matrix back_through_read(const Matrix& d_next, const Matrix& d_input) const;

 private:
  Context c_;
  const LaneWeights& w_;
  Index n_;
  Index d_;

  Matrix state_;
  Matrix projections_;  // phi unit(state)
  Matrix gates_;        // pre, post and R
  Matrix change_;
};

}  // namespace needle::train
