#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/kernels/thread_team.h"
#include "needle/model/block.h"
#include "needle/model/model.h"

namespace needle {

// Attention between its projections: taps, norms, rotation, the cache, the softmax and the gate.
class Attention {
 public:
  Attention(const Model& model, kernels::ThreadTeam& team, std::size_t most_rows);

  // Works out what all layers share. The block's caches have been extended.
  void prepare(const Block& block);

  // Each row of `projections` holds q, k, v and the gate. The result takes the gate's place.
  void run(const Block& block, std::size_t layer, RowBuffer& projections);

 private:
  struct Scratch {
    kernels::Buffer<float> scores;
    kernels::Buffer<std::int16_t> integers;
    kernels::Buffer<float> out;
  };

  // What a few neighbouring rows of one sequence see, so that they can read the cache together.
  struct View {
    RowRange rows;
    RowRange pages;          // in pages_
    std::size_t first_mask;  // in masks_, which has [rows, pages] from there
  };

  // One KV head of one layer.
  struct Unit {
    std::size_t layer;
    std::size_t kv_head;
    std::size_t next_offset;  // in a page, of the unit that the same thread will take next
  };

  void add_view(const Block& block, RowRange rows, std::size_t horizon, std::vector<View>& views);
  Unit unit(std::size_t layer, std::size_t kv_head, std::size_t heads_in_share) const;
  void apply_taps(const Block::Row& row, const Unit& unit, float* values) const;
  void remember(const Block& block, RowRange rows, const Unit& unit, RowBuffer& projections);
  void look_back(const View& view, const Unit& unit, RowRange heads, RowBuffer& projections,
                 Scratch& scratch) const;

  const Model& model_;
  const Geometry& g_;
  const kernels::KernelSet& kernels_;
  kernels::ThreadTeam& team_;
  const ProjectionOffsets at_;
  const std::size_t group_;  // query heads for each KV head
  std::vector<float> frequencies_;

  RowBuffer angles_;  // cosines, then sines
  std::vector<View> global_views_;
  std::vector<View> local_views_;  // for layers with a sliding window
  std::vector<RowRange> views_of_runs_;
  std::vector<kernels::CachePage> pages_;
  std::vector<std::uint32_t> masks_;
  std::vector<Scratch> scratch_;  // by thread
};

}  // namespace needle
