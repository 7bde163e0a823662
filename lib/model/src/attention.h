#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "matrix.h"
#include "needle/kernels/buffer.h"
#include "needle/kernels/operands.h"
#include "needle/model/architecture.h"
#include "needle/model/model.h"
#include "tile.h"
#include "weights.h"

namespace needle::model {

// Attention up to out_proj: q, k, v and the gate, their taps, norms and rotation, the KV cache, and
// the softmax.
class Attention {
 public:
  // `idle_work` is anything that does not depend on the attention. run() calls it once if it has a
  // thread that would otherwise wait, and not at all if it has none.
  Attention(const Model& model, std::size_t threads, std::function<void()> idle_work);

  // Computes what all layers share: the rotary angles, and the positions that each row sees. The
  // rows' caches must have been extended already.
  void prepare(const Tile& tile);

  // Adds the rows' keys and values to their caches, and computes output().
  void run(std::size_t layer, const ProductInput& input) { schedule({layer, input, true}); }

  // The first half of run().
  void cache_keys_and_values(std::size_t layer, const ProductInput& input) {
    schedule({layer, input, false});
  }

  // The heads' results end to end, times the gate: [heads, v_dim].
  const float* output(std::size_t row) { return projections_[row] + at_.gate; }

 private:
  struct LayerCall {
    std::size_t layer;
    const ProductInput& input;
    bool needs_output;
  };

  struct Scratch {
    kernels::Buffer<float> scores;
    kernels::Buffer<std::int16_t> integers;
    kernels::Buffer<float> out;
  };

  // The cache pages that a block of neighbouring rows of one sequence sees, with a mask for each
  // row and page. The block's queries are computed in one sweep over those pages.
  struct Visibility {
    IndexRange rows;
    IndexRange pages;        // in pages_
    std::size_t first_mask;  // where its [rows, pages] masks start in masks_
  };

  // Some KV heads of one layer, with the query heads that use them.
  struct HeadSlice {
    std::size_t layer;
    IndexRange kv_heads;
    RowBuffer& projections;
  };

  void schedule(const LayerCall& call);
  void run_by_head(const LayerCall& call);
  void run_by_stage(const LayerCall& call);

  void add_visibility(IndexRange rows, std::size_t sliding_window, std::vector<Visibility>& blocks);
  std::span<const Visibility> visibility_for(const LayerCall& call) const;
  void project(const HeadSlice& slice, const ProductInput& input, std::size_t part,
               std::size_t parts) const;
  void apply_taps(const HeadSlice& slice, std::size_t row) const;
  void update_cache(const HeadSlice& slice);
  void attend(const HeadSlice& slice, std::size_t kv_head, const Visibility& block,
              IndexRange heads, Scratch& scratch) const;

  const Model& model_;
  const Geometry& g_;
  const kernels::KernelSet& kernels_;
  const ProjectionOffsets at_;
  const RotaryAngles rotary_;
  const std::size_t group_;          // query heads for each KV head
  const std::size_t sweep_queries_;  // that are computed together
  std::function<void()> idle_work_;

  Tile tile_;
  RowBuffer projections_;  // q, k, v and the gate; the output then replaces the gate
  RowBuffer angles_;       // cosines, then sines
  std::vector<Visibility> global_visibility_;
  std::vector<Visibility> local_visibility_;  // for layers with a sliding window
  std::vector<kernels::CachePage> pages_;
  std::vector<std::uint32_t> masks_;
  std::vector<Scratch> scratch_;  // by thread
};

}  // namespace needle::model
