// The Hadamard transform, and the rounding of rotated inputs.
#pragma once

#include "needle/kernels/sets/vector-inl.h"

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
inline void butterfly_pass(const float* in, float* out, size_t n, size_t distance) {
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
inline size_t widest_pass(const float* in, float* out, size_t n, size_t distance) {
  if constexpr (Count > 1)
    if (Count * distance > n) return widest_pass<Within, Count / 2>(in, out, n, distance);
  butterfly_pass<Count, Within>(in, out, n, distance);
  return Count * distance;
}

// out = sqrt(n) W in. They may be the same.
inline void unscaled_hadamard(const float* in, float* out, size_t n) {
  if (n < kWidth) {
    // With zeros after it, the transform of a short input repeats.
    store_part(out, butterflies_within(load_part(in, n)), n);
    return;
  }
  size_t distance = widest_pass<true>(in, out, n, kWidth);
  while (distance < n) distance = widest_pass<false>(out, out, n, distance);
}

inline float inverse_root(size_t n) { return 1 / __builtin_sqrtf(static_cast<float>(n)); }

inline void hadamard(float* x, size_t n) {
  unscaled_hadamard(x, x, n);
  const float scale = inverse_root(n);
  each_vector(n, [&](auto at) { at.put(x, at.get(x) * scale); });
}

// `scale` is what the values still have to be multiplied by.
template <size_t Block>
inline void round_block(const float* x, float scale, const QuantizedRows& rows, size_t index) {
  const float largest = largest_magnitude(x, Block);
  const F32 factor = rounding_factor(largest, 127);
  std::int8_t* out = rows.values + index * Block;
  I32 sum{};
  for (size_t i = 0; i < Block; i += 16) {
    I32 run[16 / kWidth];
    for (size_t k = 0; k < 16 / kWidth; ++k) {
      run[k] = round_product(load(x + i + k * kWidth), factor);
      sum += run[k];
    }
    store_transposed(out + i, run);
  }
  rows.sums[index] = sum_of(sum);
  rows.scales[index] = largest * scale;
}

template <size_t Block>
inline void quantize_blocks(const float* x, const QuantizedRows& rows, size_t row, float* scratch) {
  const size_t group = rows.group;
  const float scale = inverse_root(group) / 127;
  size_t index = row;
  for (size_t first = 0; first < rows.cols; first += group) {
    const size_t present = lesser(group, rows.cols - first);
    if (present == Block && group == Block) {
      unscaled_hadamard(x + first, scratch, Block);
    } else {
      for (size_t i = 0; i < group || i < Block; ++i) scratch[i] = i < present ? x[first + i] : 0;
      unscaled_hadamard(scratch, scratch, group);
    }
    for (size_t i = 0; i < group; i += Block, index += rows.capacity)
      round_block<Block>(scratch + i, scale, rows, index);
  }
}

inline void quantize(const float* x, const QuantizedRows& rows, size_t row, float* scratch) {
  if (rows.block == 128) return quantize_blocks<128>(x, rows, row, scratch);
  if (rows.block == 64) return quantize_blocks<64>(x, rows, row, scratch);
  quantize_blocks<32>(x, rows, row, scratch);
}

}  // namespace
}  // namespace needle::kernels
