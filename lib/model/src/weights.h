// An archive's tensors, arranged for the forward pass. Matrices are repacked for the kernel set,
// and MLPs are copied. The other small tensors are widened to float32, with constants folded in. So
// only the engram tables and the heads' projections are left in the archive.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "matrix.h"
#include "needle/formats/archive.h"
#include "needle/kernels/buffer.h"
#include "needle/kernels/operands.h"
#include "needle/model/heads.h"
#include "needle/model/tensor_reader.h"

namespace needle::model {

// A norm's gain is 1 + its stored scale.
struct LayerWeights {
  // For the lanes' 2 n + n^2 coefficients, in the order pre, post, res.
  const float* mixing_scale;
  const float* mixing_bias;  // includes the constants that favour the layer's own lane

  const float* norm_in;
  Matrix q_proj, k_proj, v_proj, gate_proj, out_proj;
  const float *q_taps, *k_taps, *v_taps;  // [qkv_taps, width]; null without taps
  const float *q_norm, *k_norm;
  const float* post_norm;  // times logistic(attn_gate)

  const float* pre_hada;
  kernels::MlpWeights mlp;
};

struct EngramWeights {
  TensorReader tables;
  Matrix key_proj, value_proj;
  const float* taps;  // [engram_taps, d]
};

struct Weights {
  // The archive must outlive this.
  Weights(const Archive& archive, const Arithmetic& arithmetic, FileUse file_use);
  Weights(const Weights&) = delete;
  Weights& operator=(const Weights&) = delete;

  Matrix embedding;
  Matrix phi_pre, phi_post, phi_res;  // each holds the rows of all layers
  std::vector<LayerWeights> layers;
  std::vector<EngramWeights> engrams;  // by site
  const float* final_norm = nullptr;
  std::vector<HeadWeights> heads;
  std::size_t group = 0;  // the CQ group size, which all packed matrices share

  // The storage behind the pointers above.
  std::vector<kernels::Buffer<float>> floats;
  std::shared_ptr<std::uint8_t> tiles;
  std::vector<std::uint32_t> permutations[2];
};

}  // namespace needle::model
