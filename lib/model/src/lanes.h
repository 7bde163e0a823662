#pragma once

#include <cstddef>

#include "matrix.h"
#include "needle/model/model.h"
#include "tile.h"
#include "weights.h"

namespace needle::model {

// The residual state X of each token in a tile: n lanes of d values. A layer reads one blend of the
// lanes and writes its result back to all of them (hyper-connections). The coefficients for that,
// pre, post and R, are computed from the lanes as the layer finds them.
class Lanes {
 public:
  explicit Lanes(const Model& model);

  void resize(std::size_t rows) { rows_ = rows; }

  // Sets each of the row's lanes to x.
  void fill(std::size_t row, const float* x);

  // x = u, where u = the sum of pre[i] X[i]
  void read(std::size_t layer, RowBuffer& x);

  // X[i] = the sum of R[i, j] X[j], plus post[i] (x - u), for the layer that was last read.
  void write(RowBuffer& x);

  // Computes post and R ahead of write(), which otherwise does so itself.
  void prepare_write();

  void mean(std::size_t row, float* out);

 private:
  const Weights& weights_;
  const kernels::KernelSet& kernels_;
  const std::size_t n_;
  const std::size_t d_;

  std::size_t rows_ = 0;
  std::size_t layer_ = 0;
  bool is_write_prepared_ = false;
  RowBuffer state_;         // X [n, d]
  RowBuffer blend_;         // u [d]
  RowBuffer coefficients_;  // pre [n] during read(); then post [n] and R [n, n]

  // The coefficients come from products with unit(X). A product is linear, so it takes X itself,
  // and its result is multiplied by the scale that unit() would have applied.
  ProductInput input_;
  float unit_scales_[Tile::kMostRows] = {};
};

}  // namespace needle::model
