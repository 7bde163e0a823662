// The packed products of the sets with 256-bit vectors, which for up to four tokens lay a whole
// vector along each row.
//
// Transposing codes would compete with looking them up for the two shuffle units, and make
// dependency chains too long for the CPU to overlap. So one short loop leaves a vector of partial
// sums for each four rows, and another finishes those eight rows at a time. The integer sums are
// the same either way.
//
// Beyond what product-inl.h lists, the set defines these, on sums in a form of its choice:
//   dot4<Narrow>(sums, w, x)      sums + each lane's four levels times its four inputs
//   add_sums<Narrow>(a, b)        a + b
//   whole_sums<Narrow>(sums)      the sums as 32-bit integers
#pragma once

#include "sets/product-inl.h"

namespace needle::kernels {
namespace {

// One block of the input, in registers, in the order of the codes in a row's bytes.
template <size_t Bits, bool Narrow, size_t Block>
class BlockInput {
 public:
  static constexpr size_t kBytes = Block * Bits / 8;

  [[gnu::always_inline]] void read(const std::int8_t* values) {
    const auto* runs = reinterpret_cast<const std::uint8_t*>(values);
    if constexpr (Bits == 2) {
      for (size_t k = 0; k < 4; k += 2) {
        const Halves some = load_rows(runs + 16 * k, 16);
        x_[k] = some.first;
        x_[k + 1] = some.second;
      }
      transpose(x_);
    } else {
      static constexpr std::uint8_t kEvenThenOdd[16] = {0, 8,  1, 9,  2, 10, 3, 11,
                                                        4, 12, 5, 13, 6, 14, 7, 15};
      const I32 order = repeat16(kEvenThenOdd);
      for (size_t k = 0; k < Block / 32; k += 2) {
        const Halves some = load_rows(runs + 32 * k, 8);
        interleave<std::int64_t>(lookup(some.first, order), lookup(some.second, order), x_[k],
                                 x_[k + 1]);
      }
    }
  }

  // The lanes add up to the block's sum in the row that has these levels.
  [[gnu::always_inline]] I32 times(const I32 (&levels)[Block / 32]) const {
    I32 sums{};
    for (size_t k = 0; k < Block / 32; ++k) sums = dot4<Narrow>(sums, levels[k], x_[k]);
    return sums;
  }

 private:
  I32 x_[Block / 32];
};

template <bool Narrow, typename Element>
[[gnu::always_inline]] inline I32 add_interleaved(I32 a, I32 b) {
  interleave<Element>(a, b, a, b);
  return add_sums<Narrow>(a, b);
}

// In each 128-bit part of fours[t], lane r gets that part's sum for row r of four, and token t.
template <size_t Bits, bool Narrow, size_t Block, size_t Tokens>
[[gnu::always_inline]] inline void multiply_four(
    const Unpacker<Bits>& unpacker, const BlockInput<Bits, Narrow, Block> (&inputs)[Tokens],
    const std::uint8_t* row, size_t stride, I32 (&fours)[Tokens]) {
  constexpr size_t kInByte = 8 / Bits;
  I32 even_row[Tokens];
  I32 first_pair[Tokens];
#pragma GCC unroll 4
  for (size_t r = 0; r < 4; ++r, row += stride) {
    I32 levels[Block / 32];
    for (size_t k = 0; k < Block / 32; ++k)
      levels[k] = unpacker.level(load<I32>(row + k / kInByte * sizeof(I32)), k % kInByte);
#pragma GCC unroll 4
    for (size_t t = 0; t < Tokens; ++t) {
      const I32 sums = inputs[t].times(levels);
      if (r % 2 == 0) {
        even_row[t] = sums;
        continue;
      }
      const I32 pair = add_interleaved<Narrow, std::int32_t>(even_row[t], sums);
      if (r == 1)
        first_pair[t] = pair;
      else
        fours[t] = add_interleaved<Narrow, std::int64_t>(first_pair[t], pair);
    }
  }
}

// The sums of eight rows, from two results of multiply_four.
template <bool Narrow>
[[gnu::always_inline]] inline I32 add_parts(I32 first, I32 second) {
  return whole_sums<Narrow>(
      add_sums<Narrow>(lanes(_mm256_blend_epi32(raw(first), raw(second), 0xF0)),
                       lanes(_mm256_permute2x128_si256(raw(first), raw(second), 0x21))));
}

// Writes `count` rows from `first`, which lie within Vectors * kWidth rows from `start`.
template <size_t Bits, bool Narrow, size_t Block, size_t Tokens, size_t Vectors>
[[gnu::always_inline]] inline void multiply_tile(const Product& p, const Unpacker<Bits>& unpacker,
                                                 Prefetcher& prefetcher, size_t start, size_t first,
                                                 size_t count, float* out) {
  using Input = BlockInput<Bits, Narrow, Block>;
  constexpr bool kLooksAhead = 2 * Vectors * 64 == Lookahead::kRunBytes;
  const size_t stride = p.matrix.row_bytes;
  const size_t first_four = Vectors > 1 ? 0 : (first - start) / 4;
  const size_t end_four = Vectors > 1 ? 2 * Vectors : (first - start + count + 3) / 4;
  I32 fours[2 * Vectors][Tokens];
  if constexpr (Vectors == 1) __builtin_memset(fours, 0, sizeof fours);
  F32 totals[Tokens][Vectors];
  for (size_t t = 0; t < Tokens; ++t)
    for (F32& total : totals[t]) total = F32{};
  RowScales<Vectors> scales(p.matrix, start);

  for (size_t block = 0; block < p.input.blocks; ++block) {
    Input inputs[Tokens];
    for (size_t t = 0; t < Tokens; ++t)
      inputs[t].read(p.input.values + (block * Tokens + t) * Block);
    const std::uint8_t* rows =
        p.matrix.codes + (start + 4 * first_four) * stride + block * Input::kBytes;
    // With nothing left on the list, it prefetches what it is reading anyway.
    const std::uint8_t* upcoming = rows;
    if (kLooksAhead && p.lookahead->next != p.lookahead->end) upcoming = *p.lookahead->next++;
#pragma GCC unroll 1
    for (size_t four = first_four; four < end_four; ++four, rows += 4 * stride) {
      for (size_t i = 0; i < 4 * Input::kBytes; i += 64) prefetcher.pass(64);
      if constexpr (kLooksAhead) fetch_for_later(upcoming + four * 64);
      multiply_four(unpacker, inputs, rows, stride, fours[four]);
    }
    prefetcher.pass_norms(Vectors);
    scales.move_to(block >> p.group_shift);
#pragma GCC unroll 4
    for (size_t t = 0; t < Tokens; ++t) {
      const size_t index = block * Tokens + t;
      const I32 empty = p.empty_sum(index);
#pragma GCC unroll 4
      for (size_t v = 0; v < Vectors; ++v) {
        const I32 sums = empty + add_parts<Narrow>(fours[2 * v][t], fours[2 * v + 1][t]);
        totals[t][v] = p.add_block(totals[t][v], sums, scales.of_vector(v), index);
      }
    }
  }
  for (size_t t = 0; t < Tokens; ++t)
    for (size_t v = 0; v < Vectors; ++v)
      store_lanes(out + t * p.out_stride + v * kWidth, totals[t][v], first - start,
                  lesser(kWidth, count));
}

template <size_t Bits, bool Narrow, size_t Block, size_t Tokens>
[[gnu::noinline]] void multiply_few(const Product& given, size_t first, size_t count, float* out) {
  constexpr size_t kVectors = 8 / Bits;  // a tile of more bytes would outrun the prefetcher
  constexpr size_t kRows = kVectors * kWidth;
  const Product p = given;
  const Unpacker<Bits> unpacker(p.matrix);
  Prefetcher prefetcher(p.matrix, first);
  p.fetch_input();
  prefetcher.catch_up(count * p.matrix.row_bytes);
  size_t done = 0;
  for (; done + kRows <= count; done += kRows)
    multiply_tile<Bits, Narrow, Block, Tokens, kVectors>(p, unpacker, prefetcher, first + done,
                                                         first + done, kRows, out + done);
  for (; done < count; done += kWidth)
    multiply_tile<Bits, Narrow, Block, Tokens, 1>(p, unpacker, prefetcher,
                                                  p.tile_start(first + done, kWidth), first + done,
                                                  lesser(kWidth, count - done), out + done);
}

template <size_t Bits, bool Narrow, size_t Block>
bool multiply_from_codes(const Product& p, size_t first, size_t count, float* out) {
  const size_t tokens = p.input.count;
  if (tokens == 1) multiply_few<Bits, Narrow, Block, 1>(p, first, count, out);
  // Only the published widths are worth compiling for each number of tokens.
  if constexpr (Block == QuantizedRows::kMostBlock && (Narrow || Bits == 4)) {
    if (tokens == 2) multiply_few<Bits, Narrow, Block, 2>(p, first, count, out);
    if (tokens == 3) multiply_few<Bits, Narrow, Block, 3>(p, first, count, out);
    if (tokens == 4) multiply_few<Bits, Narrow, Block, 4>(p, first, count, out);
    return tokens <= 4;
  }
  return tokens == 1;
}

// Stops the compiler from reordering a loop's sums, which makes it copy them between registers.
[[gnu::always_inline]] inline I32 in_place(I32 sums) {
  asm volatile("" : "+x"(sums));
  return sums;
}

template <bool Narrow, size_t Tokens, size_t Block, size_t Vectors>
[[gnu::always_inline]] inline void sum_panel(const Product& p, const Panel<Block, Vectors>& panel,
                                             size_t index, I32 (&sums)[Tokens][Vectors]) {
  const std::int8_t* x = p.input.values + index * Block;
  I32 partial[Tokens][Vectors] = {};
#pragma GCC unroll 1
  for (size_t run = 0; run < Block / 16; ++run) {
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; ++k) {
#pragma GCC unroll 8
      for (size_t t = 0; t < Tokens; ++t) {
        const I32 inputs = lanes(repeat4(x + t * Block + 16 * run + 4 * k));
        for (size_t v = 0; v < Vectors; ++v)
          partial[t][v] =
              in_place(dot4<Narrow>(partial[t][v], panel.levels[4 * run + k][v], inputs));
      }
    }
  }
#pragma GCC unroll 8
  for (size_t t = 0; t < Tokens; ++t)
    for (size_t v = 0; v < Vectors; ++v)
      sums[t][v] = p.empty_sum(index + t) + whole_sums<Narrow>(partial[t][v]);
}

}  // namespace
}  // namespace needle::kernels
