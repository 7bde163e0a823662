// The Hadamard transform.
#pragma once

#include "sets/vector-inl.h"

namespace needle::kernels {
namespace {

// The butterflies whose two ends are in one vector.
template <size_t Distance = 1>
inline F32 butterflies_within(F32 x) {
  const F32 signs = (kLaneNumbers & int{Distance}) != 0 ? splat(-1) : splat(1);
  x = fused(x, signs, swap_lanes<Distance>(x, LaneIndices{}));
  if constexpr (2 * Distance < kWidth) return butterflies_within<2 * Distance>(x);
  return x;
}

// The butterflies among each `Count` vectors that lie `distance` values apart, in registers.
template <size_t Count, bool Within>
[[gnu::always_inline]] inline void butterfly_pass(const float* in, float* out, size_t n,
                                                  size_t distance) {
  for (size_t start = 0; start < n; start += Count * distance) {
    for (size_t i = start; i < start + distance; i += kWidth) {
      F32 x[Count];
      for (size_t k = 0; k < Count; ++k) {
        x[k] = load(in + i + k * distance);
        if constexpr (Within) x[k] = butterflies_within(x[k]);
      }
#pragma GCC unroll 3
      for (size_t half = 1; half < Count; half *= 2) {
#pragma GCC unroll 8
        for (size_t k = 0; k < Count; ++k) {
          if ((k & half) != 0) continue;
          const F32 difference = x[k] - x[k + half];
          x[k] += x[k + half];
          x[k + half] = difference;
        }
      }
      for (size_t k = 0; k < Count; ++k) store(out + i + k * distance, x[k]);
    }
  }
}

// Makes the widest pass that fits, and returns the distance for the next.
template <bool Within, size_t Count = 8>
[[gnu::always_inline]] inline size_t widest_pass(const float* in, float* out, size_t n,
                                                 size_t distance) {
  if constexpr (Count > 1)
    if (Count * distance > n) return widest_pass<Within, Count / 2>(in, out, n, distance);
  butterfly_pass<Count, Within>(in, out, n, distance);
  return Count * distance;
}

// out = sqrt(n) W in. They may be the same.
[[gnu::always_inline]] inline void hadamard_passes(const float* in, float* out, size_t n) {
  if (n < kWidth) {
    // An input shorter than a vector is padded with zeros. The result is then its own transform,
    // repeated.
    store_part(out, butterflies_within(load_part(in, n)), n);
    return;
  }
  size_t distance = widest_pass<true>(in, out, n, kWidth);
  while (distance < n) distance = widest_pass<false>(out, out, n, distance);
}

inline void unscaled_hadamard(const float* in, float* out, size_t n) {
  hadamard_passes(in, out, n);
}

inline void hadamard(float* x, size_t n) {
  unscaled_hadamard(x, x, n);
  const float scale = inverse_root(n);
  each_vector(n, [&](auto at) { at.put(x, at.get(x) * scale); });
}

}  // namespace
}  // namespace needle::kernels
