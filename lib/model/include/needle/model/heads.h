// The heads, which pool a token's L + 1 cells over a whole sequence.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/model/model.h"
#include "needle/model/weights.h"

namespace needle::model {

// One head's pools, as running softmax sums: their size does not grow with the sequence.
class HeadPools {
 public:
  HeadPools(const Model& model, const HeadWeights& weights);

  HeadKind kind() const { return weights_->head.kind; }

  void clear();

  // Adds the next token's cell to each probe's pool.
  void add(std::size_t cell, const float* values);

  // What the projection reads: P pools in generation 2, Q in generation 3.
  std::vector<float> summary() const;

  // The head's logits; for the embedding head, a vector of length 1.
  std::vector<float> output() const;

  // All that changes, for saving and restoring.
  std::span<float> state() { return state_; }
  std::span<const float> state() const { return state_; }

 private:
  // A pool is its weighted sum [d], then these, padded to a cache line.
  enum Field : std::size_t { peak, total, fields };

  std::size_t probes() const { return weights_->head.probes; }
  const float* pool(std::size_t cell, std::size_t probe) const {
    return &state_[(cell * probes() + probe) * stride_];
  }
  std::vector<float> pool_across_cells() const;
  std::vector<float> pool_by_queries() const;

  const Model* model_;
  const HeadWeights* weights_;
  std::size_t d_;
  std::size_t cells_;
  std::size_t stride_;
  float scale_;  // 1 / sqrt(d)
  kernels::Buffer<float> state_;
};

void scale_to_unit_length(std::span<float> values);

}  // namespace needle::model
