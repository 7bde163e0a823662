// Packed weights times one token on AVX2, with a whole vector along each row.
//
// Transposing codes would compete with looking them up for the two shuffle units, and make
// dependency chains too long for the CPU to overlap. So one short loop leaves a vector of partial
// sums for each row, and another adds those up eight rows at a time. The integer sums are the same
// either way.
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
    return add_products<Narrow, Block / 32>([&](size_t k) {
      constexpr size_t kInByte = 8 / Bits;
      const I32 bytes = load<I32>(row + k / kInByte * sizeof(I32));
      return _mm256_maddubs_epi16(raw(unpacker.level(bytes, k % kInByte)), raw(x_[k]));
    });
  }

 private:
  I32 x_[Block / 32];
};

template <typename Element>
[[gnu::always_inline]] inline I32 add_interleaved(I32 a, I32 b) {
  interleave<Element>(a, b, a, b);
  return a + b;
}

// Lane r is the sum of the lanes of rows[r].
[[gnu::always_inline]] inline I32 sums_of_rows(const I32* rows) {
  const auto by_part = [&](size_t r) {
    return raw(
        add_interleaved<std::int64_t>(add_interleaved<std::int32_t>(rows[r], rows[r + 1]),
                                      add_interleaved<std::int32_t>(rows[r + 2], rows[r + 3])));
  };
  const __m256i first = by_part(0);
  const __m256i second = by_part(4);
  return lanes(_mm256_blend_epi32(first, second, 0xF0)) +
         lanes(_mm256_permute2x128_si256(first, second, 0x21));
}

// Writes `count` rows from `first`, which lie within Vectors * kWidth rows from `start`.
template <size_t Bits, bool Narrow, size_t Block, size_t Vectors>
[[gnu::always_inline]] inline void multiply_tile(const Product& p, const Unpacker<Bits>& unpacker,
                                                 Prefetcher& prefetcher, size_t start, size_t first,
                                                 size_t count, float* out) {
  using Input = BlockInput<Bits, Narrow, Block>;
  I32 partial[Vectors * kWidth];
  if constexpr (Vectors == 1)
    for (I32& unwanted : partial) unwanted = I32{};
  struct {
    RowScales scales;
    F32 total;
  } vectors[Vectors];
  for (size_t v = 0; v < Vectors; ++v) {
    vectors[v].scales.start(p.matrix, start + v * kWidth);
    vectors[v].total = F32{};
  }

  for (size_t block = 0; block < p.input.blocks; ++block) {
    const Input input(p.input.values + block * Block);
    const std::uint8_t* row = p.matrix.codes + first * p.matrix.row_bytes + block * Input::kBytes;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i, row += p.matrix.row_bytes) {
      prefetcher.pass(Input::kBytes);
      partial[first - start + i] = input.times(unpacker, row);
    }
    for (size_t v = 0; v < Vectors; ++v) {
      prefetcher.pass_norms();
      auto& [scales, total] = vectors[v];
      total = p.add_block(total, p.empty_sum(block) + sums_of_rows(partial + v * kWidth),
                          scales.of_group(block >> p.group_shift), block);
    }
  }
  for (size_t v = 0; v < Vectors; ++v)
    store_lanes(out + v * kWidth, vectors[v].total, first - start, lesser(kWidth, count));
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

}  // namespace
}  // namespace needle::kernels
