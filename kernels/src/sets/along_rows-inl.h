// The packed products of x86-64, which for up to four tokens lay a whole vector along each row.
//
// Transposing codes would compete with looking them up for the shuffle units, and make dependency
// chains too long for the CPU to overlap. So one short loop leaves a vector of partial sums for
// each four rows, and another finishes those a vector of rows at a time. The integer sums are the
// same either way.
//
// Beyond what product-inl.h lists, the set defines:
//   dot4<Narrow>(sums, w, x)      sums + each lane's four levels times its four inputs. Narrow
//                                 sums are two int16 in each lane.
//   add_halves(sums)              narrow sums as 32-bit integers, if it has them
//   kFetchesFar                   whether Prefetcher::fetch_far pays, which needs 64-byte vectors
// It takes read_input and add_parts from along_256-inl.h or along_512-inl.h.
#pragma once

#include "sets/product-inl.h"

namespace needle::kernels {
namespace {

template <bool Narrow>
[[gnu::always_inline]] inline I32 add_sums(I32 a, I32 b) {
  using Words = std::uint16_t __attribute__((vector_size(sizeof(I32))));
  if constexpr (Narrow)
    return reinterpret_cast<I32>(reinterpret_cast<Words>(a) + reinterpret_cast<Words>(b));
  return a + b;
}

template <bool Narrow, typename Vector>
[[gnu::always_inline]] inline I32 whole_sums(Vector sums) {
  if constexpr (Narrow) return add_halves(sums);
  return sums;
}

// Each run of 16 inputs in the order of 4-bit codes: those of the lower nibbles, then the upper.
[[gnu::always_inline]] inline I32 by_nibble(I32 runs) {
  static constexpr std::uint8_t kOrder[16] = {0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15};
  return lookup(runs, repeat16(kOrder));
}

// What is read of a row at a time: one block, or two if a vector holds the codes of two.
template <size_t Bits, size_t Block>
struct Stretch {
  static constexpr size_t kBlocks = Block * Bits / 8 < sizeof(I32) ? 2 : 1;
  static constexpr size_t kBytes = kBlocks * Block * Bits / 8;
  static constexpr size_t kVectors = kBlocks * Block / sizeof(I32);  // of levels, or of inputs
};

// Reads a stretch's inputs from its blocks, in the order of the codes in a row's bytes.
template <size_t Bits, size_t Block>
[[gnu::always_inline]] inline void read_input(const std::int8_t* first, const std::int8_t* second,
                                              I32* x);

// The sums of kWidth rows in one of a stretch's Blocks blocks, from kWidth / 4 of multiply_four's
// results.
template <bool Narrow, size_t Blocks>
[[gnu::always_inline]] inline I32 add_parts(const I32* fours, size_t block);

template <bool Narrow, typename Element>
[[gnu::always_inline]] inline I32 add_interleaved(I32 a, I32 b) {
  interleave<Element>(a, b, a, b);
  return add_sums<Narrow>(a, b);
}

// In each 128-bit part of fours[t][four], lane r gets that part's sum for row r of four, and token
// t.
template <bool Narrow, size_t Bits, size_t Tokens, size_t Vectors, size_t Fours>
[[gnu::always_inline]] inline void multiply_four(const Unpacker<Bits>& unpacker,
                                                 const I32 (&inputs)[Tokens][Vectors],
                                                 const std::uint8_t* row, size_t stride,
                                                 I32 (&fours)[Tokens][Fours], size_t four) {
  constexpr size_t kInByte = 8 / Bits;
  I32 even_row[Tokens];
  I32 first_pair[Tokens];
#pragma GCC unroll 4
  for (size_t r = 0; r < 4; ++r, row += stride) {
    I32 levels[Vectors];
    for (size_t k = 0; k < Vectors; ++k)
      levels[k] = unpacker.level(load<I32>(row + k / kInByte * sizeof(I32)), k % kInByte);
#pragma GCC unroll 4
    for (size_t t = 0; t < Tokens; ++t) {
      I32 sums{};
      for (size_t k = 0; k < Vectors; ++k) sums = dot4<Narrow>(sums, levels[k], inputs[t][k]);
      if (r % 2 == 0) {
        even_row[t] = sums;
        continue;
      }
      const I32 pair = add_interleaved<Narrow, std::int32_t>(even_row[t], sums);
      if (r == 1)
        first_pair[t] = pair;
      else
        fours[t][four] = add_interleaved<Narrow, std::int64_t>(first_pair[t], pair);
    }
  }
}

// The rows of a tile. A larger tile would outrun the prefetcher.
template <size_t Bits>
constexpr size_t kTileRows = 64 / Bits;

// Writes `count` rows from `first`: a Whole tile, or else part of the vector of rows at `start`.
template <size_t Bits, bool Narrow, size_t Block, size_t Tokens, bool Whole>
[[gnu::always_inline]] inline void multiply_tile(const Product& p, const Unpacker<Bits>& unpacker,
                                                 Prefetcher& prefetcher, size_t start, size_t first,
                                                 size_t count, float* out) {
  using Read = Stretch<Bits, Block>;
  constexpr size_t kVectors = Whole ? kTileRows<Bits> / kWidth : 1;
  constexpr size_t kFours = kVectors * kWidth / 4;
  // Each four rows prefetch a line of a run, and a whole tile of 2-bit codes has just enough.
  constexpr bool kLooksAhead = Whole && Bits == 2;
  static_assert(!kLooksAhead || kFours * 64 == Lookahead::kRunBytes);
  const size_t stride = p.matrix.row_bytes;
  const size_t first_four = Whole ? 0 : (first - start) / 4;
  const size_t end_four = Whole ? kFours : (first - start + count + 3) / 4;
  I32 fours[Tokens][kFours];
  if constexpr (!Whole) __builtin_memset(fours, 0, sizeof fours);
  F32 totals[Tokens][kVectors];
  for (size_t t = 0; t < Tokens; ++t)
    for (F32& total : totals[t]) total = F32{};
  RowScales<kVectors> scales(p.matrix, start);

  for (size_t block = 0; block < p.input.blocks; block += Read::kBlocks) {
    // A row's last stretch may lack its second block. The bytes read in its place are the next
    // row's codes or the first norms, and their sums are not used.
    static_assert(PackedMatrix::kLeastRows * sizeof(std::uint16_t) >= PackedMatrix::kChunkBytes);
    const size_t blocks = Read::kBlocks == 1 ? 1 : lesser(Read::kBlocks, p.input.blocks - block);
    I32 inputs[Tokens][Read::kVectors];
    for (size_t t = 0; t < Tokens; ++t) {
      const std::int8_t* values = p.input.values + (block * Tokens + t) * Block;
      read_input<Bits, Block>(values, values + (blocks - 1) * Tokens * Block, inputs[t]);
    }
    const std::uint8_t* rows =
        p.matrix.codes + (start + 4 * first_four) * stride + block * (Block * Bits / 8);
    // With nothing left on the list, it prefetches what it is reading anyway.
    const std::uint8_t* upcoming[Read::kBlocks];
    for (const std::uint8_t*& run : upcoming)
      run = kLooksAhead && p.lookahead->next != p.lookahead->end ? *p.lookahead->next++ : rows;
#pragma GCC unroll 1
    for (size_t four = first_four; four < end_four; ++four, rows += 4 * stride) {
      if constexpr (kFetchesFar) prefetcher.fetch_far();
      for (size_t i = 0; i < 4 * Read::kBytes; i += 64) prefetcher.pass(64);
      if constexpr (kLooksAhead)
        for (const std::uint8_t* run : upcoming) fetch_for_later(run + four * 64);
      multiply_four<Narrow>(unpacker, inputs, rows, stride, fours, four);
    }
#pragma GCC unroll 2
    for (size_t b = 0; b < blocks; ++b) {
      prefetcher.pass_norms(kVectors);
      scales.move_to((block + b) >> p.group_shift);
#pragma GCC unroll 4
      for (size_t t = 0; t < Tokens; ++t) {
        const size_t index = (block + b) * Tokens + t;
        const I32 empty = p.empty_sum(index);
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v) {
          const I32 sums = empty + add_parts<Narrow, Read::kBlocks>(&fours[t][v * kWidth / 4], b);
          totals[t][v] = p.add_block(totals[t][v], sums, scales.of_vector(v), index);
        }
      }
    }
  }
  for (size_t t = 0; t < Tokens; ++t)
    for (size_t v = 0; v < kVectors; ++v)
      store_lanes(out + t * p.out_stride + v * kWidth, totals[t][v], first - start,
                  lesser(kWidth, count));
}

template <size_t Bits, bool Narrow, size_t Block, size_t Tokens>
[[gnu::noinline]] void multiply_few(const Product& given, size_t first, size_t count, float* out) {
  constexpr size_t kRows = kTileRows<Bits>;
  const Product p = given;
  const Unpacker<Bits> unpacker(p.matrix);
  Prefetcher prefetcher(p.matrix, first);
  p.fetch_input();
  prefetcher.catch_up(count * p.matrix.row_bytes);
  size_t done = 0;
  for (; done + kRows <= count; done += kRows)
    multiply_tile<Bits, Narrow, Block, Tokens, true>(p, unpacker, prefetcher, first + done,
                                                     first + done, kRows, out + done);
  for (; done < count; done += kWidth)
    multiply_tile<Bits, Narrow, Block, Tokens, false>(
        p, unpacker, prefetcher, p.tile_start(first + done, kWidth), first + done,
        lesser(kWidth, count - done), out + done);
}

template <size_t Bits, bool Narrow, size_t Block>
bool multiply_from_codes(const Product& p, size_t first, size_t count, float* out) {
  const size_t tokens = p.input.count;
  if (tokens == 1) multiply_few<Bits, Narrow, Block, 1>(p, first, count, out);
  // Only the published widths are worth compiling for each number of tokens.
  if constexpr (Block == QuantizedRows::kMostBlock && (Bits == 4 || Narrow == kHasNarrowSums)) {
    if (tokens == 2) multiply_few<Bits, Narrow, Block, 2>(p, first, count, out);
    if (tokens == 3) multiply_few<Bits, Narrow, Block, 3>(p, first, count, out);
    if (tokens == 4) multiply_few<Bits, Narrow, Block, 4>(p, first, count, out);
    return tokens <= 4;
  }
  return tokens == 1;
}

// Stops the compiler from reordering a loop's sums, which makes it copy them between registers.
[[gnu::always_inline]] inline I32 in_place(I32 sums) {
  asm volatile("" : "+v"(sums));
  return sums;
}

template <bool Narrow, size_t Tokens, size_t Block, size_t Vectors>
[[gnu::always_inline]] inline void sum_panel(const Product& p, const Panel<Block, Vectors>& panel,
                                             size_t index, I32 (&sums)[Tokens][Vectors]) {
  const std::int8_t* x = p.input.values + index * Block;
  I32 partial[Tokens][Vectors];
#pragma GCC unroll 8
  for (size_t t = 0; t < Tokens; ++t)
    for (size_t v = 0; v < Vectors; ++v) partial[t][v] = Narrow ? I32{} : p.empty_sum(index + t);
#pragma GCC unroll 1
  for (size_t run = 0; run < Block / 16; ++run) {
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; ++k) {
#pragma GCC unroll 8
      for (size_t t = 0; t < Tokens; ++t) {
        const I32 inputs = I32{} + load<std::int32_t>(x + t * Block + 16 * run + 4 * k);
        for (size_t v = 0; v < Vectors; ++v)
          partial[t][v] =
              in_place(dot4<Narrow>(partial[t][v], panel.levels[4 * run + k][v], inputs));
      }
    }
  }
#pragma GCC unroll 8
  for (size_t t = 0; t < Tokens; ++t)
    for (size_t v = 0; v < Vectors; ++v)
      sums[t][v] =
          Narrow ? p.empty_sum(index + t) + whole_sums<Narrow>(partial[t][v]) : partial[t][v];
}

}  // namespace
}  // namespace needle::kernels
