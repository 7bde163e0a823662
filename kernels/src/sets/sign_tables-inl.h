// Rounds an input as the tables in which 2-bit products are looked up.
//
// The levels are (+-a +-b) / 2, so a row's product is a times one signed sum of the inputs, plus b
// times another. Four inputs have 16 signed sums, and rounded to int8 those are as exact as four
// rounded inputs would be.
#pragma once

#include "sets/bytes-inl.h"

namespace needle::kernels {
namespace {

constexpr size_t kBlockTables = QuantizedRows::kMostBlock / 4;
constexpr size_t kHalfTables = kBlockTables / 2;

// LookupProduct adds half a block up in 16 bits. A table's largest entry is the sum of its inputs'
// magnitudes, which rounding raises by less than 1, and it counts at most a + b times. So no total
// overflows if the magnitudes of a half add up to no more than this. A block whose inputs are
// nearly all large would pass it, and is rounded with a coarser step.
constexpr int kMostHalfMagnitude = INT16_MAX / (2 * kMostSignLevel) - int{kHalfTables};

// Writes the tables of kWidth fours. Lane i of x[k] is input k of a four.
[[gnu::always_inline]] inline void store_tables(const F32 (&x)[4], SignTable* tables) {
  // An entry is its sum plus 128. The first eight subtract x3. The rest are their negatives in
  // reverse order, and negating such a byte negates its sum.
  const F32 firsts[4] = {-x[0] - x[2], x[0] - x[2], x[2] - x[0], x[0] + x[2]};
  const F32 seconds[2] = {-x[1] - x[3], x[1] - x[3]};
  static constexpr std::uint8_t kReversed[16] = {3,  2,  1, 0, 7,  6,  5,  4,
                                                 11, 10, 9, 8, 15, 14, 13, 12};
  I32 words[4];
  for (size_t w = 0; w < 2; ++w) {
    U32 word{};
    for (size_t i = 0; i < 4; ++i)
      word |= (reinterpret_cast<U32>(firsts[i] + seconds[w] + (kRounder + 128)) & 0xFF) << 8 * i;
    words[w] = reinterpret_cast<I32>(word);
    words[3 - w] = lookup(reinterpret_cast<I32>(-reinterpret_cast<U8>(word)), repeat16(kReversed));
  }
  transpose(words);
  for (size_t k = 0; k < 4; ++k) store(tables + k * kWidth / 4, words[k]);
}

// Makes a row's tables from its rotated values, which are `scale` times too large.
inline void tabulate(const float* x, float scale, const QuantizedRows rows, size_t row) {
  constexpr size_t kSteps = kBlockTables / kWidth;
  constexpr size_t kAtOnce = 4;  // blocks, as in round_values
  for (size_t first = 0; first < rows.blocks; first += kAtOnce) {
    const size_t count = lesser(kAtOnce, rows.blocks - first);
    F32 fours[kAtOnce][kSteps][4];
    float largest[kAtOnce];  // what becomes 127
    for (size_t b = 0; b < count; ++b) {
      F32 entry{};
      F32 halves[2] = {};
      for (size_t step = 0; step < kSteps; ++step, x += 4 * kWidth) {
        I32 words[4];
        for (size_t k = 0; k < 4; ++k) words[k] = load<I32>(x + k * kWidth);
        transpose(words);
        F32 size{};
        for (size_t k = 0; k < 4; ++k) size += magnitude(fours[b][step][k] = from_bits(words[k]));
        entry = larger(entry, size);
        halves[step / (kSteps / 2)] += size;
      }
      const F32 half = larger(splat(sum_of(halves[0])), splat(sum_of(halves[1])));
      largest[b] = largest_of(larger(entry, half * (127.0F / kMostHalfMagnitude)));
    }
    for (size_t b = 0; b < count; ++b) {
      const size_t index = (first + b) * rows.count + row;
      rows.table_scales[index] = largest[b] * (scale / 127);
      const F32 factor = rounding_factor(largest[b], 127);
      for (size_t step = 0; step < kSteps; ++step) {
        const F32(&some)[4] = fours[b][step];
        store_tables({some[0] * factor, some[1] * factor, some[2] * factor, some[3] * factor},
                     rows.tables + index * kBlockTables + step * kWidth);
      }
    }
  }
}

}  // namespace
}  // namespace needle::kernels
