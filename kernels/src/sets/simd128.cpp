// WebAssembly's SIMD128. It has no product of bytes, only one of 16-bit pairs, and no fused
// multiply-add.
//
// Levels are not widened. Two bytes a and b read as the 16-bit value a + 256 b, and shifted as b.
// So with inputs x and y, a x + b y = (a + 256 b) x + b (y - 256 x), and `quantize` stores x and
// y - 256 x, which just fits in 16 bits.
//
// V8 does all of a block's loads before its arithmetic, and spills what does not fit in 15
// registers. So no loop here loads more than fits.
#include <wasm_simd128.h>

#include "sets/four_lanes-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kPanelVectors = 2;
constexpr std::size_t kPanelTokens = 4;
constexpr std::size_t kSweepSums = 8;
constexpr std::size_t kSweepUnroll = 1;

// Offset to be unsigned, b must leave a + 256 b positive.
constexpr int kLevelLimit = 63;

F32 fused(F32 a, F32 b, F32 c) { return a * b + c; }

// The bits move into a float's places, and a multiplication corrects the exponent's bias.
F32 load_halves(const std::uint16_t* from) {
  constexpr int kExponent = 0x0F800000;
  const I32 bits = wasm_i32x4_load16x4(from) << 13 & static_cast<int>(0x8FFFE000);
  const I32 is_special = (bits & kExponent) == kExponent;  // infinite, or NaN
  return reinterpret_cast<F32>(bits | (is_special & 0x70000000)) * 0x1p112F;
}

I32 repeat16(const std::uint8_t* from) { return wasm_v128_load(from); }

struct Halves {
  I32 first;
  I32 second;
};

Halves load_rows(const std::uint8_t* from, std::size_t /*stride*/) {
  return {repeat16(from), repeat16(from + 16)};
}

I32 lookup(I32 table, I32 indices) { return wasm_i8x16_swizzle(table, indices); }

using Pairs = I32;
using PairSums = I32;

Pairs load_pairs(const std::uint8_t* from) { return wasm_i16x8_load8x8(from); }

PairSums dot2(PairSums sums, Pairs pairs, const std::int16_t* factors) {
  return wasm_i32x4_add(sums, wasm_i32x4_dot_i16x8(pairs, wasm_v128_load32_splat(factors)));
}

I32 finish(PairSums sums) { return sums; }

void store_int16(std::int16_t* to, I32 vector) {
  wasm_v128_store64_lane(to, wasm_i16x8_narrow_i32x4(vector, vector), 0);
}

}  // namespace
}  // namespace needle::kernels

#include "sets/attention-inl.h"
#include "sets/bit_planes-inl.h"
#include "sets/product-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {
namespace {

// Each four paired values are two x, and then their two y - 256 x.
void pair_up(const QuantizedRows rows, size_t row) {
  for (size_t block = 0; block < rows.blocks; ++block) {
    const size_t first = (block * rows.count + row) * rows.block;
    for (size_t i = first; i < first + rows.block; i += 16) {
      const I32 pairs = load<I32>(rows.values + i);
      const I32 high_x = wasm_i16x8_shl(pairs, 8);
      I32 halves[2];
      interleave<std::int32_t>(wasm_i16x8_shr(high_x, 8),
                               wasm_i16x8_sub(wasm_i16x8_shr(pairs, 8), high_x), halves[0],
                               halves[1]);
      store(rows.paired + i, halves[0]);
      store(rows.paired + i + 8, halves[1]);
    }
  }
}

I32 odd_bytes(I32 levels) { return wasm_u16x8_shr(levels, 8); }

// Each lane's four levels times four paired values.
I32 dot4(I32 levels, const std::int16_t* x) {
  return dot2(dot2(I32{}, levels, x), odd_bytes(levels), x + 2);
}

// A store makes V8 compute the value before it loads more. It also keeps Clang from joining all
// sums into one long chain.
I32 computed_now(I32 value) {
  [[maybe_unused]] static volatile I32 unread;
  unread = value;
  return value;
}

template <size_t Bits, size_t Block>
[[gnu::noinline]] void multiply_vector(const Product& given, size_t first, size_t count,
                                       float* out) {
  const Product p = given;
  const Unpacker<Bits> unpacker(p.matrix);
  for (size_t done = 0; done < count; done += kWidth) {
    const size_t row = p.tile_start(first + done, kWidth);
    const std::uint8_t* codes = p.matrix.codes + row * p.matrix.row_bytes;
    const std::int16_t* x = p.input.paired;
    RowScales<> scales(p.matrix, row);
    F32 total{};
    for (size_t block = 0; block < p.input.blocks; ++block) {
      I32 sum = p.empty_sum(block);
#pragma GCC unroll 1
      for (size_t i = 0; i < Block * Bits / 8; i += sizeof(I32), codes += sizeof(I32)) {
        I32 words[4];
        unpacker.read_half(codes, words);
#pragma GCC unroll 4
        for (const I32 word : words) {
#pragma GCC unroll 2
          for (size_t code = 0; code < 8 / Bits; code += 2, x += 8)
            sum = wasm_i32x4_add(
                sum, computed_now(wasm_i32x4_add(dot4(unpacker.level(word, code), x),
                                                 dot4(unpacker.level(word, code + 1), x + 4))));
        }
      }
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

bool has_subset_sums(const QuantizedRows& rows) {
  return rows.for_narrow_levels && rows.block == 4 * BitPlanes::kFours;
}

void quantize_for_both_products(const float* x, const QuantizedRows& rows, size_t row,
                                float* scratch) {
  quantize<Sums::of_32_bits>(x, rows, row, scratch);
  pair_up(rows, row);
  if (has_subset_sums(rows)) tabulate(rows, row);
}

void multiply_either_way(const PackedMatrix& matrix, size_t first, size_t count,
                         const QuantizedRows& input, float* out, size_t out_stride,
                         Lookahead& lookahead) {
  if (matrix.planes == nullptr || !has_subset_sums(input))
    return multiply(matrix, first, count, input, out, out_stride, lookahead);
  for (size_t token = 0; token < input.count; ++token)
    multiply_planes(matrix, first, count, input, token, out + token * out_stride);
}

}  // namespace

constinit const KernelSet kSimd128 = with_float_kernels({.name = "simd128",
                                                         .level_limit = kLevelLimit,
                                                         .unsigned_levels = true,
                                                         .sweep_queries = kSweepQueries,
                                                         .reads_bit_planes = true,
                                                         .quantize = quantize_for_both_products,
                                                         .multiply = multiply_either_way,
                                                         .attend = attend});

}  // namespace needle::kernels
