// A block of a 2-bit product, by looking sums up instead of multiplying.
//
// The levels are (+-a +-b) / 2, so a row's product is a times one signed sum of the inputs, plus b
// times another. Four inputs have 16 signed sums, and rounded to int8 those are as exact as four
// rounded inputs would be. One byte shuffle then finds both sums for a whole vector of rows.
//
// Beyond what bytes-inl.h lists, the set defines:
//   SignSums                      16 bits for each row, which may wrap around on the way:
//     start(excess, ab)           with `excess` taken off each of the two signed sums
//     add(found, ab), total(ab)   `ab` has a and b in the bytes of each 16 bits
//   add_halves(v)                 the sum of the two int16 in each lane
//   kLookupTokens, kLoneTiles     the tokens whose sums fit in registers, and the tiles for one token
#pragma once

#include "sets/bytes-inl.h"

namespace needle::kernels {
namespace {

constexpr size_t kBlockTables = QuantizedRows::kMostBlock / 4;
constexpr size_t kHalfTables = kBlockTables / 2;

// Half a block is added up in 16 bits. A table's largest entry is the sum of its inputs' magnitudes,
// which rounding raises by less than 1, and it counts at most a + b times. So no total overflows if
// the magnitudes of a half add up to no more than this. Only unusually even inputs are held back.
constexpr int kMostHalfMagnitude = INT16_MAX / (2 * kMostSignLevel) - int{kHalfTables};

// Writes the tables of kWidth fours. Lane i of inputs[k] is input k of a four.
[[gnu::always_inline]] inline void store_tables(const F32 (&x)[4], SignTable* tables) {
  // The first eight entries subtract x3. The rest mirror them.
  const F32 firsts[4] = {-x[0] - x[2], x[0] - x[2], x[2] - x[0], x[0] + x[2]};
  const F32 seconds[2] = {-x[1] - x[3], x[1] - x[3]};
  static constexpr std::uint8_t kReversed[16] = {3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12};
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

class LookupProduct {
 public:
  static constexpr bool kLooksUp = true;
  static constexpr auto tabulate = kernels::tabulate;
  static constexpr size_t kTileVectors = 2;  // of rows
  static constexpr size_t kMostTokens = kLookupTokens;
  static constexpr size_t tiles_for(size_t tokens) { return tokens > 1 ? kLookupTiles : kLoneTiles; }

  LookupProduct(const PackedMatrix& matrix, const QuantizedRows& input)
      : ab_(reinterpret_cast<I32>(U16{} + load<std::uint16_t>(matrix.levels))),
        empty_(SignSums::start(128 * kHalfTables, ab_)),
        tables_(input.tables),
        scales_(input.table_scales) {}

  static constexpr size_t block_bytes() { return kHalfTables * sizeof(I32); }
  float scale(size_t index) const { return scales_[index]; }

  // One block of Vectors / 2 tiles times Tokens tokens, the first of which is at `index` in the input.
  template <size_t Tokens, size_t Vectors>
  [[gnu::always_inline]] void sum_block(const std::uint8_t* codes, size_t tile_bytes, size_t index,
                                        I32 (&sums)[Tokens][Vectors]) const {
    constexpr size_t kTiles = Vectors / 2;
    const SignTable* tables = tables_ + index * kBlockTables;
    I32 first[Tokens][kTiles];
    I32 second[Tokens][kTiles];
    sum_half(codes, tile_bytes, tables, first);
    sum_half(codes + block_bytes() / 2, tile_bytes, tables + kHalfTables, second);
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t) {
      for (size_t v = 0; v < kTiles; ++v) {
        interleave<std::int16_t>(first[t][v], second[t][v], sums[t][2 * v], sums[t][2 * v + 1]);
        for (size_t k = 2 * v; k < 2 * v + 2; ++k) sums[t][k] = add_halves(sums[t][k]);
      }
    }
  }

 private:
  template <size_t Tokens, size_t Tiles>
  [[gnu::always_inline]] void sum_half(const std::uint8_t* codes, size_t tile_bytes,
                                       const SignTable* tables, I32 (&totals)[Tokens][Tiles]) const {
    constexpr size_t kSteps = Tokens > 1 ? kLookupUnroll : kLoneUnroll;
    SignSums sums[Tokens][Tiles];
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t)
      for (size_t v = 0; v < Tiles; ++v) sums[t][v] = empty_;
#pragma GCC unroll 1
    for (const SignTable* end = tables + kHalfTables; tables != end;) {
#pragma GCC unroll 8
      for (size_t step = 0; step < kSteps; ++step, tables += 2, codes += sizeof(I32)) {
        I32 signs[Tiles];
        for (size_t v = 0; v < Tiles; ++v) {
          if (step * sizeof(I32) % 64 == 0) fetch_weights_after(codes + v * tile_bytes);
          signs[v] = load<I32>(codes + v * tile_bytes);
        }
#pragma GCC unroll 2
        for (size_t upper = 0; upper < 2; ++upper) {
          I32 indices[Tiles];
          for (size_t v = 0; v < Tiles; ++v) indices[v] = nibbles(signs[v], upper != 0);
#pragma GCC unroll 16
          for (size_t t = 0; t < Tokens; ++t) {
            const I32 table = repeat16(tables[t * kBlockTables + upper].sums);
            for (size_t v = 0; v < Tiles; ++v) sums[t][v].add(lookup(table, indices[v]), ab_);
          }
        }
      }
    }
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t)
      for (size_t v = 0; v < Tiles; ++v) totals[t][v] = sums[t][v].total(ab_);
  }

  I32 ab_;
  SignSums empty_;
  const SignTable* tables_;
  const float* scales_;
};

}  // namespace
}  // namespace needle::kernels
