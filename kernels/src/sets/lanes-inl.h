// Kernels on the residual state's lanes. kernel_set.h says what each computes.
//
// Each is compiled twice: with Known = 4, the published models' count, so that its loops unroll
// into registers, and with Known = 0 for any count.
#pragma once

#include "sets/vector-inl.h"

namespace needle::kernels {
namespace {

template <size_t Known>
constexpr size_t kRoom = Known != 0 ? Known : kMostLanes;

inline void lane_gates(float* x, size_t n, float factor, const float* scale, const float* bias,
                       size_t gates, float height) {
  each_vector(n, [&](auto at) {
    const F32 linear = fused(at.get(x) * factor, at.get(scale), at.get(bias));
    const I32 place = kLaneNumbers + static_cast<int>(at.index);
    at.put(x, place < static_cast<int>(gates) ? gated(splat(height), linear) : linear);
  });
}

// out[i] = 1 / (the sum over j of matrix[i * row_step + j * col_step] * in[j])
[[gnu::always_inline]] inline void inverse_sums(const F32* matrix, size_t row_step, size_t col_step,
                                                const F32* in, F32* out, size_t n) {
  for (size_t i = 0; i < n; ++i) {
    F32 sum{};
    for (size_t j = 0; j < n; ++j) sum = fused(matrix[i * row_step + j * col_step], in[j], sum);
    out[i] = 1 / sum;
  }
}

// Sinkhorn-normalises one matrix in each SIMD lane, as diag(rows) exp(m) diag(cols).
//
// Inputs spread over hundreds, so exp(m) alone underflows to rows and columns of zeros. Shifting
// the rows and then the columns to peak at 0 changes no result, and leaves a 1 in each. Smaller
// entries are clamped to a floor, which is so low that 20 rounds of scaling cannot make them
// matter.
template <size_t Known>
inline void sinkhorn_in_lanes(F32* m, size_t lanes) {
  constexpr float kFloor = Known != 0 ? -60 : -80;
  const size_t n = Known != 0 ? Known : lanes;
  F32 rows[kRoom<Known>];
  F32 cols[kRoom<Known>];
  for (size_t i = 0; i < n; ++i) {
    F32 peak = m[i * n];
    for (size_t j = 1; j < n; ++j) peak = larger(peak, m[i * n + j]);
    F32 sum{};
    for (size_t j = 0; j < n; ++j) sum += exp(m[i * n + j] -= peak);
    rows[i] = 1 / sum;
  }
  for (size_t j = 0; j < n; ++j) {
    F32 peak = m[j];
    for (size_t i = 1; i < n; ++i) peak = larger(peak, m[i * n + j]);
    for (size_t i = 0; i < n; ++i) m[i * n + j] = exp(larger(splat(kFloor), m[i * n + j] - peak));
  }
  for (int round = 1;; ++round) {
    inverse_sums(m, 1, n, rows, cols, n);
    if (round == kSinkhornRounds) break;
    inverse_sums(m, n, 1, cols, rows, n);
  }
  for (size_t i = 0; i < n; ++i)
    for (size_t j = 0; j < n; ++j) m[i * n + j] = m[i * n + j] * rows[i] * cols[j];
}

inline void sinkhorn(float* matrices, size_t stride, size_t count, size_t lanes) {
  const size_t size = lanes * lanes;
  F32 m[kMostLanes * kMostLanes];
  for (size_t first = 0; first < count; first += kWidth) {
    const size_t present = lesser(kWidth, count - first);
    float* batch = matrices + first * stride;
    for (size_t i = 0; i < size; ++i) m[i] = splat(batch[i]);
    for (size_t t = 1; t < present; ++t)
      for (size_t i = 0; i < size; ++i) m[i][t] = batch[t * stride + i];
    if (lanes == 4)
      sinkhorn_in_lanes<4>(m, lanes);
    else
      sinkhorn_in_lanes<0>(m, lanes);
    for (size_t t = 0; t < present; ++t)
      for (size_t i = 0; i < size; ++i) batch[t * stride + i] = m[i][t];
  }
}

template <size_t Known>
inline void blend(const float* state, size_t lanes, size_t d, const float* __restrict weights,
                  float* __restrict out) {
  const size_t n = Known != 0 ? Known : lanes;
  each_vector(d, [&](auto at) {
    F32 sum{};
    for (size_t i = 0; i < n; ++i) sum = fused(at.get(state + i * d), splat(weights[i]), sum);
    at.put(out, sum);
  });
}

inline void blend_lanes(const float* state, size_t lanes, size_t d, const float* weights,
                        float* out) {
  if (lanes == 4) return blend<4>(state, lanes, d, weights, out);
  blend<0>(state, lanes, d, weights, out);
}

template <size_t Known>
inline void mix(float* __restrict state, size_t lanes, size_t d, const float* __restrict mixing,
                const float* __restrict post, const float* before, const float* after) {
  const size_t n = Known != 0 ? Known : lanes;
  each_vector(d, [&](auto at) {
    const F32 change = at.get(after) - at.get(before);
    F32 old[kRoom<Known>];
    for (size_t j = 0; j < n; ++j) old[j] = at.get(state + j * d);
    for (size_t i = 0; i < n; ++i) {
      F32 sum = change * post[i];
      for (size_t j = 0; j < n; ++j) sum = fused(old[j], splat(mixing[i * n + j]), sum);
      at.put(state + i * d, sum);
    }
  });
}

inline void mix_lanes(float* state, size_t lanes, size_t d, const float* mixing, const float* post,
                      const float* before, const float* after) {
  if (lanes == 4) return mix<4>(state, lanes, d, mixing, post, before, after);
  mix<0>(state, lanes, d, mixing, post, before, after);
}

}  // namespace
}  // namespace needle::kernels
