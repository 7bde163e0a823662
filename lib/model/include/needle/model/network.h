// The forward pass of a tile, for both generations and both paths.
#pragma once

#include <cstddef>
#include <initializer_list>

#include "needle/kernels/buffer.h"
#include "needle/model/attention.h"
#include "needle/model/engram.h"
#include "needle/model/model.h"
#include "needle/model/tile.h"
#include "needle/model/weights.h"

namespace needle::model {

// One thread's steps and scratch. Nothing in it lasts from one tile to the next.
class Network {
 public:
  // `threads` is the most that any of its tiles may share work among.
  Network(const Model& model, std::size_t threads);

  void run(const Tile& tile);

  // [rows, logit_count] from the outputs of the tile's rows.
  void unembed(const Tile& tile, float* logits);

 private:
  void embed();
  void pool_cells(std::size_t cell);
  void read_lanes(std::size_t layer);
  void add_engram(std::size_t site);
  void plan_mixing(std::size_t layer);
  void attend_and_plan_mixing(std::size_t layer, bool needs_result);
  void add_attention(const LayerWeights& w);
  void add_mlp_and_write_lanes(const LayerWeights& w);
  void write_outputs();

  void mean_of_lanes(std::size_t row, float* out);
  void multiply(std::initializer_list<const Matrix*> matrices, std::size_t rows, float* out,
                std::size_t out_stride) const;

  const Geometry& g_;
  const Weights& weights_;
  const kernels::KernelSet& kernels_;
  const ProjectionOffsets at_;
  Attention attention_;
  Engram engram_;

  Tile tile_;
  RowBuffer lanes_;        // the residual state [lanes, d]
  RowBuffer mixing_;       // pre [lanes]; later post [lanes] and res [lanes, lanes]
  RowBuffer before_;       // the lanes blended: what the layer's block is given
  RowBuffer after_;        // and what it makes of that
  RowBuffer projections_;  // the attention's
  RowBuffer results_;      // of any other product
  kernels::Buffer<float> row_;
  kernels::Buffer<float> mlp_scratch_;
  ProductInput lanes_input_;
  ProductInput attention_input_;
  ProductInput input_;                       // of any other product
  float unit_scales_[Tile::kMostRows] = {};  // of the lanes
};

}  // namespace needle::model
