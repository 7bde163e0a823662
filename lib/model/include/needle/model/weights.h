// An archive's tensors, arranged for the forward pass. Matrices, tables and MLPs stay in the
// archive; the other small tensors are widened to float32, with constants folded in.
#pragma once

#include <cstdint>
#include <vector>

#include "needle/formats/archive.h"
#include "needle/kernels/buffer.h"
#include "needle/kernels/operands.h"
#include "needle/model/matrix.h"
#include "needle/model/table.h"

namespace needle::model {

// A norm's gain is 1 + its stored scale.
struct LayerWeights {
  // For the lanes' 2 n + n^2 coefficients, in the order pre, post, res.
  const float* mixing_scale;
  const float* mixing_bias;  // with the lead of the layer's own lane

  const float* norm_in;
  Matrix q_proj, k_proj, v_proj, gate_proj, out_proj;
  const float *q_taps, *k_taps, *v_taps;  // [qkv_taps, width]; null without taps
  const float *q_norm, *k_norm;
  const float* post_norm;  // times logistic(attn_gate)

  const float* pre_hada;
  kernels::MlpWeights mlp;
};

struct EngramWeights {
  Table tables;
  Matrix key_proj, value_proj;
  const float* taps;  // [engram_taps, d]
};

struct HeadWeights {
  Head head;
  const float* probes;                   // generation 2: [P, d]; generation 3: [L + 1, P, d]
  const float *gain, *query, *row_bias;  // generation 3
  Table proj;
  const float* bias;
};

struct Weights {
  // The archive must outlive this.
  Weights(const Archive& archive, const Arithmetic& arithmetic);
  Weights(const Weights&) = delete;
  Weights& operator=(const Weights&) = delete;

  Table embedding;
  Matrix unembedding;
  Matrix phi_pre, phi_post, phi_res;  // each holds the rows of all layers
  std::vector<LayerWeights> layers;
  std::vector<EngramWeights> engrams;  // by site
  const float* final_norm = nullptr;
  std::vector<HeadWeights> heads;
  std::size_t group = 0;  // of every packed Matrix

  // What the pointers point into.
  std::vector<kernels::Buffer<float>> floats;
  std::vector<std::uint32_t> permutations[2];
};

}  // namespace needle::model
