#pragma once

#include "network/pack.h"
#include "network/weights.h"

namespace needle::train {

// Each token's rows of the tables, end to end.
Matrix look_up_ngrams(const Context& context, const model::TensorReader& tables);

// x += logistic(unit(x) . unit(key) / sqrt(d)) value. Keys and values depend on the tokens alone.
class Engram {
 public:
  Engram(const Context& context, const EngramWeights& weights, const Engram* prefix);

  void forward(Matrix& x);
  void backward(Matrix& d_x) const;

 private:
  Context c_;
  Matrix keys_;       // unit(key) / sqrt(d)
  Matrix projected_;  // the values before their taps
  Matrix values_;
  Matrix x_;
  Matrix gates_;
};

}  // namespace needle::train
