// A block of a product, as dot products of integer levels and int8 inputs.
//
// Beyond what bytes-inl.h lists, the set defines:
//   Input, store_inputs(p, run)   how it keeps rounded inputs, and 16 of them from integer lanes
//   dot16(sums, levels, p)        sums + each lane's 16 levels times the 16 inputs at p. Byte b of
//                                 levels[k] is level 4 k + b.
//   kLevelLimit, kUnsignedLevels  see KernelSet
//   kDotTokens, kDotTiles         the tokens and tiles whose sums fit in registers
//   kDotChains                    how many dot16 must overlap to hide its latency
#pragma once

#include "sets/bytes-inl.h"

namespace needle::kernels {
namespace {

// Rounds a row's rotated values, which are `scale` times too large. Each step goes through a few
// blocks before the next begins: one block alone would be a long chain of dependent instructions.
template <size_t Block>
inline void round_values(const float* x, float scale, const QuantizedRows rows, size_t row) {
  constexpr size_t kAtOnce = 8;
  for (size_t first = 0; first < rows.blocks; first += kAtOnce, x += kAtOnce * Block) {
    const size_t count = lesser(kAtOnce, rows.blocks - first);
    const auto index = [&](size_t k) { return (first + k) * rows.count + row; };
    F32 factors[kAtOnce];
    I32 sums[kAtOnce];
    for (size_t k = 0; k < count; ++k) factors[k] = magnitudes(x + k * Block, Block);
    for (size_t k = 0; k < count; ++k) {
      const float largest = largest_of(factors[k]);
      rows.scales[index(k)] = largest * (scale / 127);
      factors[k] = rounding_factor(largest, 127);
    }
    for (size_t k = 0; k < count; ++k) {
      I32 sum{};
      for (size_t i = 0; i < Block; i += 16) {
        I32 run[16 / kWidth];
        for (size_t v = 0; v < 16 / kWidth; ++v)
          sum += run[v] = round_product(load(x + k * Block + i + v * kWidth), factors[k]);
        store_inputs(static_cast<Input*>(rows.values) + index(k) * Block + i, run);
      }
      sums[k] = sum;
    }
    for (size_t k = 0; k < count; ++k) rows.sums[index(k)] = sum_of(sums[k]);
  }
}

// A Method of product-inl.h, whose operands are levels.
template <size_t Bits>
class DotProduct {
 public:
  static constexpr Coding kCoding = Bits == 2 ? Coding::two_bits : Coding::four_bits;
  static constexpr size_t kTileVectors = 1;
  static constexpr size_t kFields = 8 / Bits;
  static constexpr size_t kMostOperands = QuantizedRows::kMostBlock / 4;
  static constexpr size_t kTokens = kDotTokens;
  static constexpr size_t kTiles = kDotTiles;

  DotProduct(const PackedMatrix& matrix, const QuantizedRows& input)
      : input_(input), offset_(matrix.offset), first_(repeat16(matrix.levels)) {
    if constexpr (Bits == 2) {
      static constexpr std::uint8_t kFirst[16] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
      static constexpr std::uint8_t kSecond[16] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
      second_ = lookup(first_, repeat16(kSecond));
      first_ = lookup(first_, repeat16(kFirst));
    }
  }

  size_t code_vectors() const { return input_.block / 4 / kFields; }
  float scale(size_t index) const { return input_.scales[index]; }

  [[gnu::always_inline]] I32 unpack(I32 codes, size_t field) const {
    const size_t bit = field * Bits;
    return lookup_nibbles(bit % 4 == 0 ? first_ : second_, codes, bit >= 4);
  }

  template <typename Reader, size_t Tokens, size_t Tiles>
  [[gnu::always_inline]] void sum_block(Reader& read, size_t index,
                                        I32 (&sums)[Tokens][Tiles]) const {
    constexpr size_t kChains = Tokens * Tiles < kDotChains ? kDotChains / (Tokens * Tiles) : 1;
    constexpr size_t kRunVectors = 4 / kFields;  // for 16 inputs
    const size_t block = input_.block;
    const Input* x = static_cast<const Input*>(input_.values) + index * block;
    I32 chains[kChains][Tokens][Tiles] = {};
#pragma GCC unroll 1
    for (size_t done = 0; done < block; done += 16 * kChains) {
#pragma GCC unroll 4
      for (size_t chain = 0; chain < kChains; ++chain) {
        I32 levels[Tiles][4];
        for (size_t k = 0; k < 4; ++k) {
          const size_t vector = k / kFields;
          if ((4 * chain + k) * sizeof(I32) / kFields % 64 == 0) read.fetch_after(vector);
          for (size_t v = 0; v < Tiles; ++v) levels[v][k] = read(v, vector, k % kFields);
        }
#pragma GCC unroll 16
        for (size_t t = 0; t < Tokens; ++t)
          for (size_t v = 0; v < Tiles; ++v)
            chains[chain][t][v] = in_place(dot16(chains[chain][t][v], levels[v], x + t * block));
        read.skip(kRunVectors);
        x += 16;
      }
    }
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t) {
      for (size_t v = 0; v < Tiles; ++v) {
        sums[t][v] = chains[0][t][v];
        for (size_t chain = 1; chain < kChains; ++chain) sums[t][v] += chains[chain][t][v];
        // In 64 bits, as a block that held NaN has an arbitrary sum.
        if constexpr (kUnsignedLevels)
          sums[t][v] -= static_cast<std::int32_t>(std::int64_t{input_.sums[index + t]} * offset_);
      }
    }
  }

 private:
  QuantizedRows input_;
  std::int32_t offset_;
  I32 first_;     // by nibble, the level of its first code
  I32 second_{};  // and of its second, with 2 bits
};

}  // namespace
}  // namespace needle::kernels
