// The model's steps, for both generations and both paths. docs/model.md explains the terms.
#pragma once

#include <cstddef>

#include "attention.h"
#include "engram.h"
#include "lanes.h"
#include "matrix.h"
#include "needle/kernels/buffer.h"
#include "needle/model/model.h"
#include "tile.h"
#include "weights.h"

namespace needle::model {

// Takes one tile at a time through the model. It holds only scratch, and each thread has its own.
class Network {
 public:
  // `threads` is the most that a tile given to it will have.
  Network(const Model& model, std::size_t threads);

  // Updates the rows' sequences, and writes the outputs of those rows that have one.
  void run(const Tile& tile);

  // [rows, logit_count] from the outputs of the tile's rows.
  void unembed(const Tile& tile, float* logits);

 private:
  void start(const Tile& tile);
  bool is_last_layer_needed() const;

  void embed();
  void run_layer(std::size_t layer);
  void cache_keys_and_values(std::size_t layer);
  void add_engram(std::size_t layer);
  void add_attention(std::size_t layer);
  void add_mlp(std::size_t layer);
  void pool_cells(std::size_t cell);
  void apply_final_norm();

  const ProductInput& attention_input(std::size_t layer);
  std::size_t rows() const { return tile_.rows.size(); }

  const Geometry& g_;
  const Weights& weights_;
  const kernels::KernelSet& kernels_;
  Attention attention_;
  Engram engram_;
  Lanes lanes_;

  Tile tile_;
  RowBuffer x_;       // [d]: read from the lanes, added to by each step, and written back
  RowBuffer branch_;  // what a step will add to x: [d], or the engram's key and value [2, d]
  kernels::Buffer<float> row_;  // scratch for one token
  kernels::Buffer<float> mlp_scratch_;
  ProductInput attention_input_;
  ProductInput input_;  // of any other product
};

}  // namespace needle::model
