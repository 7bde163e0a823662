// The packed products of the sets with 256-bit vectors, which for one token lay a whole vector
// along each row.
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

  explicit BlockInput(const std::int8_t* values) {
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

  // Its lanes add up to the block's sum in one row.
  [[gnu::always_inline]] I32 times(const Unpacker<Bits>& unpacker, const std::uint8_t* row) const {
    constexpr size_t kInByte = 8 / Bits;
    I32 sums{};
    for (size_t k = 0; k < Block / 32; ++k) {
      const I32 bytes = load<I32>(row + k / kInByte * sizeof(I32));
      sums = dot4<Narrow>(sums, unpacker.level(bytes, k % kInByte), x_[k]);
    }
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

// In each 128-bit part, lane r is the sum of that part of row(r), for four rows.
template <bool Narrow, typename Row>
[[gnu::always_inline]] inline I32 add_within_parts(Row row) {
  const auto of_pair = [&](size_t r) {
    const I32 first = row(r);
    return add_interleaved<Narrow, std::int32_t>(first, row(r + 1));
  };
  const I32 first = of_pair(0);
  return add_interleaved<Narrow, std::int64_t>(first, of_pair(2));
}

// The sums of eight rows, from two results of add_within_parts.
template <bool Narrow>
[[gnu::always_inline]] inline I32 add_parts(I32 first, I32 second) {
  return whole_sums<Narrow>(
      add_sums<Narrow>(lanes(_mm256_blend_epi32(raw(first), raw(second), 0xF0)),
                       lanes(_mm256_permute2x128_si256(raw(first), raw(second), 0x21))));
}

// Writes `count` rows from `first`, which lie within Vectors * kWidth rows from `start`.
template <size_t Bits, bool Narrow, size_t Block, size_t Vectors>
[[gnu::always_inline]] inline void multiply_tile(const Product& p, const Unpacker<Bits>& unpacker,
                                                 Prefetcher& prefetcher, size_t start, size_t first,
                                                 size_t count, float* out) {
  using Input = BlockInput<Bits, Narrow, Block>;
  constexpr bool kLooksAhead = 2 * Vectors * 64 == Lookahead::kRunBytes;
  const size_t stride = p.matrix.row_bytes;
  const size_t first_four = Vectors > 1 ? 0 : (first - start) / 4;
  const size_t end_four = Vectors > 1 ? 2 * Vectors : (first - start + count + 3) / 4;
  I32 fours[2 * Vectors] = {};
  F32 totals[Vectors] = {};
  RowScales<Vectors> scales(p.matrix, start);

  for (size_t block = 0; block < p.input.blocks; ++block) {
    const Input input(p.input.values + block * Block);
    const std::uint8_t* rows =
        p.matrix.codes + (start + 4 * first_four) * stride + block * Input::kBytes;
    // With nothing left on the list, it prefetches what it is reading anyway.
    const std::uint8_t* upcoming = rows;
    if (kLooksAhead && p.lookahead->next != p.lookahead->end) upcoming = *p.lookahead->next++;
#pragma GCC unroll 1
    for (size_t four = first_four; four < end_four; ++four, rows += 4 * stride) {
      for (size_t i = 0; i < 4 * Input::kBytes; i += 64) prefetcher.pass(64);
      if constexpr (kLooksAhead) fetch_for_later(upcoming + four * 64);
      fours[four] = add_within_parts<Narrow>(
          [&](size_t r) { return input.times(unpacker, rows + r * stride); });
    }
    prefetcher.pass_norms(Vectors);
    scales.move_to(block >> p.group_shift);
    const I32 empty = p.empty_sum(block);
#pragma GCC unroll 4
    for (size_t v = 0; v < Vectors; ++v)
      totals[v] = p.add_block(totals[v], empty + add_parts<Narrow>(fours[2 * v], fours[2 * v + 1]),
                              scales.of_vector(v), block);
  }
  for (size_t v = 0; v < Vectors; ++v)
    store_lanes(out + v * kWidth, totals[v], first - start, lesser(kWidth, count));
}

template <size_t Bits, bool Narrow, size_t Block>
[[gnu::noinline]] void multiply_vector(const Product& given, size_t first, size_t count,
                                       float* out) {
  constexpr size_t kVectors = 8 / Bits;  // a tile of more bytes would outrun the prefetcher
  constexpr size_t kRows = kVectors * kWidth;
  const Product p = given;
  const Unpacker<Bits> unpacker(p.matrix);
  Prefetcher prefetcher(p.matrix, first);
  p.fetch_input();
  prefetcher.catch_up(count * p.matrix.row_bytes);
  size_t done = 0;
  for (; done + kRows <= count; done += kRows)
    multiply_tile<Bits, Narrow, Block, kVectors>(p, unpacker, prefetcher, first + done,
                                                 first + done, kRows, out + done);
  for (; done < count; done += kWidth)
    multiply_tile<Bits, Narrow, Block, 1>(p, unpacker, prefetcher,
                                          p.tile_start(first + done, kWidth), first + done,
                                          lesser(kWidth, count - done), out + done);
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
          partial[t][v] = dot4<Narrow>(partial[t][v], panel.levels[run][v][k], inputs);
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
