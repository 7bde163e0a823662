// WebAssembly's SIMD128. It has no product of bytes, only one of 16-bit pairs, and no fused
// multiply-add.
//
// V8 does all of a block's loads before its arithmetic, and spills what does not fit in 15
// registers. So no loop here loads more than fits.
#include <wasm_simd128.h>

#include "sets/four_lanes-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kPanelVectors = 2;
constexpr std::size_t kPanelTokens = 4;
constexpr bool kHasNarrowSums = false;
constexpr std::size_t kSweepSums = 8;
constexpr std::size_t kSweepUnroll = 1;

F32 fused(F32 a, F32 b, F32 c) { return a * b + c; }

// The bits move into a float's places, and a multiplication corrects the exponent's bias.
F32 load_halves(const std::uint16_t* from) {
  constexpr int kExponent = 0x0F800000;
  const I32 bits = wasm_i32x4_load16x4(from) << 13 & static_cast<int>(0x8FFFE000);
  const I32 is_special = (bits & kExponent) == kExponent;  // infinite, or NaN
  return reinterpret_cast<F32>(bits | (is_special & 0x70000000)) * 0x1p112F;
}

// unpack-inl.h describes these for vectors of several 128-bit parts. Here there is one.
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
#include "sets/byte_pairs-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {
namespace {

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
