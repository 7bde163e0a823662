// SIMD128's product for any codes, which multiplies 16-bit values.
//
// Levels are not widened. Two bytes a and b read as the 16-bit value a + 256 b, and shifted as b.
// So with inputs x and y, a x + b y = (a + 256 b) x + b (y - 256 x), and QuantizedRows::paired
// holds x and y - 256 x, which just fits in 16 bits.
#pragma once

#include <wasm_simd128.h>

#include "sets/product-inl.h"

namespace needle::kernels {
namespace {

// Offset to be unsigned, b must leave a + 256 b positive.
constexpr int kLevelLimit = 63;

// The weights that a lone token meets in one step.
constexpr size_t kStep = 32;

inline I32 odd_bytes(I32 levels) { return wasm_u16x8_shr(levels, 8); }

// For a panel, each four paired values are two x, and then their two y - 256 x.
inline void pair_for_panels(const std::int8_t* values, std::int16_t* paired) {
  for (size_t i = 0; i < kStep; i += 16) {
    const I32 pairs = load<I32>(values + i);
    const I32 high_x = wasm_i16x8_shl(pairs, 8);
    I32 halves[2];
    interleave<std::int32_t>(wasm_i16x8_shr(high_x, 8),
                             wasm_i16x8_sub(wasm_i16x8_shr(pairs, 8), high_x), halves[0],
                             halves[1]);
    store(paired + i, halves[0]);
    store(paired + i + 8, halves[1]);
  }
}

// For a lone token, inputs 4 j and 4 j + 2 make eight x and then their eight y - 256 x. Inputs
// 4 j + 1 and 4 j + 3 follow in the same way.
inline void pair_for_vector(const std::int8_t* values, std::int16_t* paired) {
  I32 x;
  I32 y;
  interleave<std::int32_t>(load<I32>(values), load<I32>(values + 16), x, y);
  const auto put = [](std::int16_t* to, I32 wide_x, I32 wide_y) {
    store(to, wide_x);
    store(to + 8, wasm_i16x8_sub(wide_y, wasm_i16x8_shl(wide_x, 8)));
  };
  put(paired, wasm_i16x8_extend_low_i8x16(x), wasm_i16x8_extend_low_i8x16(y));
  put(paired + 16, wasm_i16x8_extend_high_i8x16(x), wasm_i16x8_extend_high_i8x16(y));
}

// Fills in a row's paired values.
inline void pair_up(const QuantizedRows rows, size_t row) {
  for (size_t block = 0; block < rows.blocks; ++block) {
    const size_t first = (block * rows.count + row) * rows.block;
    for (size_t i = first; i < first + rows.block; i += kStep) {
      if (rows.count == 1)
        pair_for_vector(rows.values + i, rows.paired + i);
      else
        pair_for_panels(rows.values + i, rows.paired + i);
    }
  }
}

// A step's codes, with those of two neighbouring weights in the low bits of each byte.
template <size_t Bits>
inline I32 load_step(const std::uint8_t* codes) {
  if constexpr (Bits == 4) return load<I32>(codes);
  const I32 fours = wasm_u16x8_load8x8(codes);
  return fours | fours << 4;
}

// 16 levels times their paired values, in four parts.
inline I32 dot16(I32 levels, I32 x, I32 y) {
  return wasm_i32x4_add(wasm_i32x4_dot_i16x8(levels, x),
                        wasm_i32x4_dot_i16x8(odd_bytes(levels), y));
}

// Lane r is the sum of the lanes of parts[r].
inline I32 add_across(I32 (&parts)[4]) {
  transpose(parts);
  return wasm_i32x4_add(wasm_i32x4_add(parts[0], parts[1]), wasm_i32x4_add(parts[2], parts[3]));
}

// One block of two rows times a lone token. More rows would not fit in the registers.
template <size_t Bits, size_t Block>
[[gnu::always_inline]] inline void sum_two_rows(const Unpacker<Bits>& unpacker,
                                                const std::uint8_t* codes, size_t stride,
                                                const std::int16_t* x, I32* parts) {
  parts[0] = parts[1] = I32{};
#pragma GCC unroll 1
  for (const std::int16_t* end = x + Block; x != end; x += kStep, codes += kStep * Bits / 8) {
    for (size_t r = 0; r < 2; ++r) {
      const I32 bytes = load_step<Bits>(codes + r * stride);
      const I32 even = dot16(unpacker.level(bytes, 0), load<I32>(x), load<I32>(x + 8));
      const I32 odd = dot16(unpacker.level(bytes, 1), load<I32>(x + 16), load<I32>(x + 24));
      parts[r] = wasm_i32x4_add(parts[r], wasm_i32x4_add(even, odd));
    }
  }
}

template <size_t Bits, size_t Block>
[[gnu::noinline]] void multiply_vector(const Product& given, size_t first, size_t count,
                                       float* out) {
  const Product p = given;
  const Unpacker<Bits> unpacker(p.matrix);
  const size_t stride = p.matrix.row_bytes;
  for (size_t done = 0; done < count; done += kWidth) {
    const size_t row = p.tile_start(first + done, kWidth);
    const std::uint8_t* codes = p.matrix.codes + row * stride;
    RowScales<> scales(p.matrix, row);
    F32 total{};
    for (size_t block = 0; block < p.input.blocks; ++block, codes += Block * Bits / 8) {
      const std::int16_t* x = p.input.paired + block * Block;
      I32 parts[kWidth];
      sum_two_rows<Bits, Block>(unpacker, codes, stride, x, parts);
      sum_two_rows<Bits, Block>(unpacker, codes + 2 * stride, stride, x, parts + 2);
      const I32 sum = wasm_i32x4_add(add_across(parts), p.empty_sum(block));
      scales.move_to(block >> p.group_shift);
      total = p.add_block(total, sum, scales.of_vector(0), block);
    }
    store_lanes(out + done, total, first + done - row, lesser(kWidth, count - done));
  }
}

template <size_t Bits, bool Narrow, size_t Block>
bool multiply_from_codes(const Product& p, size_t first, size_t count, float* out) {
  if (p.input.count == 1) multiply_vector<Bits, Block>(p, first, count, out);
  return p.input.count == 1;
}

template <bool Narrow, size_t Tokens, size_t Block, size_t Vectors>
[[gnu::always_inline]] inline void sum_panel(const Product& p, const Panel<Block, Vectors>& panel,
                                             size_t index, I32 (&sums)[Tokens][Vectors]) {
  for (size_t t = 0; t < Tokens; ++t)
    for (size_t v = 0; v < Vectors; ++v) sums[t][v] = p.empty_sum(index + t);
#pragma GCC unroll 2
  for (size_t odd = 0; odd < 2; ++odd) {
    const std::int16_t* x = p.input.paired + index * Block + 2 * odd;
#pragma GCC unroll 1
    for (const I32(&levels)[Vectors] : panel.levels) {
      for (size_t t = 0; t < Tokens; ++t)
        for (size_t v = 0; v < Vectors; ++v)
          sums[t][v] = dot2(sums[t][v], odd != 0 ? odd_bytes(levels[v]) : levels[v], x + t * Block);
      x += 4;
    }
  }
}

}  // namespace
}  // namespace needle::kernels
