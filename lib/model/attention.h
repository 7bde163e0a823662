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

  void apply_taps(const Block::Row& row, std::size_t layer, std::size_t kv_head,
                  float* values) const;
  void remember(const Block& block, std::size_t row, std::size_t layer, std::size_t kv_head,
                float* values);
  void look_back(std::size_t row, std::size_t layer, std::size_t kv_head, RowRange queries,
                 float* values, Scratch& scratch) const;

  const Model& model_;
  const Geometry& g_;
  const kernels::KernelSet& kernels_;
  kernels::ThreadTeam& team_;
  const ProjectionOffsets at_;
  const std::size_t group_;  // query heads for each KV head
  std::vector<float> frequencies_;

  RowBuffer angles_;  // cosines, then sines
  std::vector<kernels::VisiblePage> visible_;
  std::vector<RowRange> visible_ranges_;  // for each row: in a global layer, then in any other
  std::vector<Scratch> scratch_;          // by thread
};

}  // namespace needle
