// The Hadamard transform, and the rounding of rotated inputs.
#pragma once

#include "sets/vector-inl.h"

namespace needle::kernels {
namespace {

// The butterflies whose two ends are in one vector.
template <size_t Distance = 1>
inline F32 butterflies_within(F32 x) {
  const F32 signs = (kLaneNumbers & static_cast<int>(Distance)) != 0 ? splat(-1) : splat(1);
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

// Writes a block's int8 values, and returns their sums by lane.
template <size_t Block>
inline I32 round_block(const float* x, F32 factor, std::int8_t* out) {
  I32 sum{};
  for (size_t i = 0; i < Block; i += 16) {
    I32 run[16 / kWidth];
    for (size_t k = 0; k < 16 / kWidth; ++k) {
      run[k] = round_product(load(x + i + k * kWidth), factor);
      sum += run[k];
    }
    store_transposed(out + i, run);
  }
  return sum;
}

// Each step goes through a few blocks before the next begins. One block alone would be a long chain
// of dependent instructions.
template <size_t Block>
inline void quantize_blocks(const float* x, const QuantizedRows rows, size_t row, float* scratch) {
  constexpr size_t kAtOnce = 8;
  const size_t group = rows.group;
  const size_t padded = group < Block ? Block : group;
  float* out = scratch;
  for (size_t first = 0; first < rows.cols; first += group, out += padded) {
    const size_t present = lesser(group, rows.cols - first);
    if (present == Block && group == Block) {
      hadamard_passes(x + first, out, Block);
    } else {
      for (size_t i = 0; i < padded; ++i) out[i] = i < present ? x[first + i] : 0;
      unscaled_hadamard(out, out, group);
    }
  }

  const float scale = inverse_root(group) / 127;
  for (size_t first = 0; first < rows.blocks; first += kAtOnce) {
    const size_t count = lesser(kAtOnce, rows.blocks - first);
    const float* values = scratch + first * Block;
    const auto index = [&](size_t k) { return (first + k) * rows.count + row; };
    F32 factors[kAtOnce];
    I32 sums[kAtOnce];
    for (size_t k = 0; k < count; ++k) factors[k] = magnitudes(values + k * Block, Block);
    for (size_t k = 0; k < count; ++k) {
      const float largest = largest_of(factors[k]);
      rows.scales[index(k)] = largest * scale;
      factors[k] = rounding_factor(largest, 127);
    }
    for (size_t k = 0; k < count; ++k)
      sums[k] = round_block<Block>(values + k * Block, factors[k], rows.values + index(k) * Block);
    for (size_t k = 0; k < count; ++k) rows.sums[index(k)] = sum_of(sums[k]);
  }
}

inline void quantize(const float* x, const QuantizedRows& rows, size_t row, float* scratch) {
  if (rows.block == QuantizedRows::kMostBlock)
    return quantize_blocks<QuantizedRows::kMostBlock>(x, rows, row, scratch);
  quantize_blocks<QuantizedRows::kLeastBlock>(x, rows, row, scratch);
}

}  // namespace
}  // namespace needle::kernels
