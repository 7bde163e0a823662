// Rotating the input of a packed product, and rounding it to int8.
#pragma once

#include "sets/hadamard-inl.h"

namespace needle::kernels {
namespace {

// How a set's `multiply` adds up a block of narrow levels.
enum class Sums : std::uint8_t { of_32_bits, of_16_bits };

// The integer that a block's largest magnitude may become, if no 16-bit sum is to overflow.
//
// One such sum takes the first 8 of every 16 values, and the other the rest. It is at its greatest
// if every positive value meets the top level and every other meets 0, and the reverse for its
// least. So the positive values of each half must not add up to too much, nor the negative ones.
// That leaves most blocks the full 127, and costs only those whose values are unusually even.
template <size_t Block>
inline float limit_for_16_bits(const float* x, float largest) {
  static_assert(Block > 0 && kWidth == 8);
  constexpr int kMostTotal = INT16_MAX / (2 * kNarrowLevel) - Block / 4;  // each may round up
  float total = 0;
  for (size_t half = 0; half < 2; ++half) {
    F32 sum{};
    F32 size{};
    for (size_t i = half * kWidth; i < Block; i += 2 * kWidth) {
      sum += load(x + i);
      size += magnitude(load(x + i));
    }
    const float one_sign = (sum_of(size) + __builtin_fabsf(sum_of(sum))) / 2;
    total = one_sign > total ? one_sign : total;
  }
  const float limit = __builtin_floorf(kMostTotal * (largest / total));
  return limit < 127 ? limit : 127;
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
template <size_t Block, Sums Kind>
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

  const float scale = inverse_root(group);
  for (size_t first = 0; first < rows.blocks; first += kAtOnce) {
    const size_t count = lesser(kAtOnce, rows.blocks - first);
    const float* values = scratch + first * Block;
    const auto index = [&](size_t k) { return (first + k) * rows.count + row; };
    F32 factors[kAtOnce];
    I32 sums[kAtOnce];
    for (size_t k = 0; k < count; ++k) factors[k] = magnitudes(values + k * Block, Block);
    for (size_t k = 0; k < count; ++k) {
      const float largest = largest_of(factors[k]);
      float limit = 127;
      if constexpr (Kind == Sums::of_16_bits)
        if (rows.for_narrow_levels) limit = limit_for_16_bits<Block>(values + k * Block, largest);
      rows.scales[index(k)] = largest * (scale / limit);
      factors[k] = rounding_factor(largest, limit);
    }
    for (size_t k = 0; k < count; ++k)
      sums[k] = round_block<Block>(values + k * Block, factors[k], rows.values + index(k) * Block);
    for (size_t k = 0; k < count; ++k) rows.sums[index(k)] = sum_of(sums[k]);
  }
}

template <Sums Kind>
inline void quantize(const float* x, const QuantizedRows& rows, size_t row, float* scratch) {
  // Short blocks meet only 4-bit codes.
  if (rows.block == QuantizedRows::kLeastBlock)
    return quantize_blocks<QuantizedRows::kLeastBlock, Sums::of_32_bits>(x, rows, row, scratch);
  quantize_blocks<QuantizedRows::kMostBlock, Kind>(x, rows, row, scratch);
}

}  // namespace
}  // namespace needle::kernels
