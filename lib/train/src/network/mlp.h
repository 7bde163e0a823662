#pragma once

#include "network/pack.h"
#include "network/weights.h"

namespace needle::train {

// x += mlp(norm(x, pre_hada)). Both generations spread the input over N values, apply an
// activation, and gather the result.
class Mlp {
 public:
  Mlp(const Context& context, const MlpWeights& weights)
      : c_(context), w_(weights), d_(index(context.g.d)), n_(index(context.g.hada_n)) {}

  void forward(Matrix& x);
  void backward(Matrix& d_x) const;

 private:
  enum class Way { forward, back };

  // These work on one tile of tokens.
  Matrix normed(Index first, Index count) const;
  Matrix padded(const Matrix& rows) const;
  void transform(Matrix& z, std::size_t stage, Way way) const;
  Matrix shares_of(const Matrix& h) const;
  Matrix gains_of(const Matrix& shares) const;
  Matrix activation_input(const Matrix& spread, const Matrix& gains) const;

  bool is_kronecker() const { return c_.g.generation == 3; }

  Context c_;
  const MlpWeights& w_;
  Index d_;
  Index n_;

  Matrix x_;
  Matrix spread_;  // after the first transform
};

}  // namespace needle::train
