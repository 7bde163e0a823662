#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/model/matrix.h"
#include "needle/model/model.h"
#include "needle/model/tile.h"
#include "needle/model/weights.h"

namespace needle::model {

// Attention up to its last projection: q, k, v and the gate, their taps, norms and rotation, the
// cache, and the softmax.
class Attention {
 public:
  Attention(const Model& model, std::size_t threads);

  // Works out what all layers share. The tile's caches have been extended.
  void prepare(const Tile& tile);

  // Each row of `projections` gets q, k, v and the gate, and then the result in the gate's place.
  // Without `needs_result`, only the cache is brought up to date.
  struct Job {
    std::size_t layer;
    const ProductInput& input;
    RowBuffer& projections;
    bool needs_result;
  };

  void run(const Job& job);

  // If the KV heads share out evenly among the tile's threads, each may instead take its part of
  // them from start to end. Nothing then passes between cores until the result.
  bool splits_by_head() const { return tile_.threads() > 1 && g_.kv_heads % tile_.threads() == 0; }
  void run_part(const Job& job, std::size_t part, std::size_t thread);

 private:
  struct Scratch {
    kernels::Buffer<float> scores;
    kernels::Buffer<std::int16_t> integers;
    kernels::Buffer<float> out;
  };

  // What a few neighbouring rows of one sequence see, so that they can read the cache together.
  struct View {
    IndexRange rows;
    IndexRange pages;        // in pages_
    std::size_t first_mask;  // in masks_, which has [rows, pages] from there
  };

  // Some KV heads of one layer, with the query heads that use them.
  struct Share {
    std::size_t layer;
    IndexRange kv_heads;
    RowBuffer& projections;
  };

  void add_view(IndexRange rows, std::size_t horizon, std::vector<View>& views);
  std::span<const View> views_for(const Job& job) const;
  void project(const Share& share, const ProductInput& input, std::size_t part,
               std::size_t parts) const;
  void apply_taps(const Share& share, std::size_t row) const;
  void remember(const Share& share);
  void look_back(const Share& share, std::size_t kv_head, const View& view, IndexRange heads,
                 Scratch& scratch) const;

  const Model& model_;
  const Geometry& g_;
  const kernels::KernelSet& kernels_;
  const ProjectionOffsets at_;
  const std::size_t group_;  // query heads for each KV head
  std::vector<float> frequencies_;

  Tile tile_;
  RowBuffer angles_;  // cosines, then sines
  std::vector<View> global_views_;
  std::vector<View> local_views_;  // for layers with a sliding window
  std::vector<kernels::CachePage> pages_;
  std::vector<std::uint32_t> masks_;
  std::vector<Scratch> scratch_;  // by thread
};

}  // namespace needle::model
