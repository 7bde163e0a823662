// The arithmetic of the forward pass, once for each instruction set.
//
// Every kernel works on one token at a time, or gives each token the result that it would get
// alone. So within one set no result depends on how tokens are grouped or shared among threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "needle/kernels/operands.h"

namespace needle::kernels {

struct KernelSet {
  const char* name;

  // The 32-bit lanes of a vector.
  std::size_t lanes;

  // The largest magnitude of an integer level in `multiply`, and whether the levels must be offset
  // to be unsigned.
  int level_limit;
  bool unsigned_levels;

  // What `multiply` takes besides Coding::four_bits.
  Coding two_bit_coding;

  // The queries that `attend` takes in one sweep over the pages.
  std::size_t sweep_queries;

  bool has_avx2;  // and FMA, so that other code may use them too

  // Rotates x, of rows.cols values, and rounds it as the given row. `scratch` holds the row with
  // its padding.
  void (*quantize)(const float* x, const QuantizedRows& rows, std::size_t row, float* scratch);

  // out[t * out_stride + i] = (matrix row first + i) . (input row t), for i < count.
  void (*multiply)(const PackedMatrix& matrix, std::size_t first, std::size_t count,
                   const QuantizedRows& input, float* out, std::size_t out_stride);

  // Rounds a key and a value into a slot. `head` is their KV head's part of a page.
  void (*store)(const PageLayout& layout, const float* key, const float* value, std::uint8_t* head,
                std::size_t slot);

  // out = softmax(query . keys / sqrt(qk_dim)) values
  void (*attend)(const PageLayout& layout, const AttentionTask& task);

  // From f16.
  void (*widen)(const std::uint16_t* halves, float* out, std::size_t n);

  float (*dot)(const float* a, const float* b, std::size_t n);

  // y = a y + b x
  void (*scale_add)(float* y, float a, const float* x, float b, std::size_t n);

  // 1 / sqrt(mean(x^2) + 1e-6)
  float (*unit_scale)(const float* x, std::size_t n);

  // out = gain * x * unit_scale(x). `out` may be x.
  void (*norm)(const float* x, const float* gain, float* out, std::size_t n);

  // x = W x, with W the Hadamard matrix over sqrt(n).
  void (*hadamard)(float* x, std::size_t n);

  // Norms each of `count` heads that lie end to end from x, in every row, and rotates each of its
  // pairs (i, i + dim / 2).
  void (*norm_and_rotate)(float* x, std::size_t count, const float* gain, const HeadRows& rows);

  // out = the sum over j < count of taps[j * tap_stride ...] * inputs[j]
  void (*convolve)(const float* taps, std::size_t tap_stride, const float* const* inputs,
                   std::size_t count, float* out, std::size_t n);

  // gate = x * logistic(gate)
  void (*gate)(float* gate, const float* x, std::size_t n);

  // x = factor * scale * x + bias. Then the first `gates` become height * logistic(x).
  void (*lane_gates)(float* x, std::size_t n, float factor, const float* scale, const float* bias,
                     std::size_t gates, float height);

  // Replaces `count` lanes x lanes matrices, `stride` apart, by their Sinkhorn normalisations.
  void (*sinkhorn)(float* matrices, std::size_t stride, std::size_t count, std::size_t lanes);

  // out = the sum of weights[i] * state[i], where the state is [lanes, d].
  void (*blend_lanes)(const float* state, std::size_t lanes, std::size_t d, const float* weights,
                      float* out);

  // state = mixing state + post (after - before)
  void (*mix_lanes)(float* state, std::size_t lanes, std::size_t d, const float* mixing,
                    const float* post, const float* before, const float* after);

  // x += mlp(h). `scratch` holds 5 n values.
  void (*hadamard_mlp)(const MlpWeights& weights, const float* h, float* x, float* scratch);
  void (*kronecker_mlp)(const MlpWeights& weights, const float* h, float* x, float* scratch);

  // The place of the first of the largest values.
  std::size_t (*argmax)(const float* x, std::size_t n);

  // The sum of exp(x - shift).
  float (*sum_exp)(const float* x, std::size_t n, float shift);
};

// Each is defined in sets/, if the build is for its architecture. Choose through dispatch.h.
extern const KernelSet kScalar, kSsse3, kAvx2, kAvxVnni, kAvxVnniEvex, kAvx512, kAvx512Vbmi, kNeon,
    kNeonDot, kSimd128;

}  // namespace needle::kernels
