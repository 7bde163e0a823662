// The heads, which turn a whole sequence into an embedding, a confidence or a route. They pool each
// token's L + 1 cells: its embedding, and the mean of its lanes after each layer.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "needle/kernels/buffer.h"
#include "needle/model/model.h"
#include "needle/model/tensor_reader.h"

namespace needle::model {

struct HeadWeights {
  Head head;
  const float* probes;                   // generation 2: [P, d]; generation 3: [L + 1, P, d]
  const float *gain, *query, *row_bias;  // generation 3
  TensorReader proj;
  const float* bias;
};

// One head's pools, as running softmax sums: their size does not grow with the sequence.
class HeadPools {
 public:
  HeadPools(const Model& model, const HeadWeights& weights);

  HeadKind kind() const { return weights_->head.kind; }

  void clear();

  // Adds the next token's cell to each probe's pool.
  void add(std::size_t cell, const float* values);

  // The input of the head's projection: a pool for each probe in generation 2, and for each query
  // in generation 3.
  std::vector<float> summary() const;

  // The head's logits; for the embedding head, a vector of length 1.
  std::vector<float> output() const;

  // The running sums, for saving and restoring.
  std::span<float> state() { return state_; }
  std::span<const float> state() const { return state_; }

 private:
  // A pool is a weighted sum of cells [d], then the highest score so far and the total of the
  // weights, padded to a cache line.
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
