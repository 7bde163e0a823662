// WebAssembly's SIMD128. It has no product of bytes, only one of 16-bit pairs, and no fused
// multiply-add.
//
// V8 does all of a block's loads before its arithmetic, and spills what does not fit in 15
// registers. So no loop here loads more than fits.
#include <wasm_simd128.h>

#include "sets/four_lanes-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kDotTokens = 8;
constexpr std::size_t kDotTiles = 1;
constexpr std::size_t kDotChains = 1;
constexpr std::size_t kLookupTokens = 2;
constexpr std::size_t kLookupUnroll = 1;
constexpr std::size_t kSweepSums = 8;
constexpr std::size_t kSweepUnroll = 1;

F32 fused(F32 a, F32 b, F32 c) { return a * b + c; }

template <typename Vector>
Vector in_place(Vector vector) {
  return vector;
}

F32 load_halves(const std::uint16_t* from) { return halves_to_floats(wasm_i32x4_load16x4(from)); }

I32 lookup(I32 table, I32 indices) { return wasm_i8x16_swizzle(table, indices); }

I32 add_halves(I32 halves) { return wasm_i32x4_extadd_pairwise_i16x8(halves); }

// Adding whole 16 bits sums the first bytes plus 256 times the second, which are also summed alone.
struct SignSums {
  U16 both;
  U16 second;

  static SignSums start(std::uint16_t excess, I32 /*ab*/) {
    const U16 each = U16{} - excess;
    return {each + (each << 8), each};
  }
  void add(I32 found, I32 /*ab*/) {
    both += reinterpret_cast<U16>(found);
    second += reinterpret_cast<U16>(found) >> 8;
  }
  I32 total(I32 ab) const {
    const U16 a = reinterpret_cast<U16>(ab) & 0xFF;
    const U16 b = reinterpret_cast<U16>(ab) >> 8;
    return reinterpret_cast<I32>(both * a + second * (b - (a << 8)));
  }
};

constexpr std::size_t kRun = 2;
using Runs = I32;
using RunSums = I32;

Runs load_runs(const std::uint8_t* from) { return wasm_i16x8_load8x8(from); }

RunSums dot_run(RunSums sums, Runs runs, const std::int16_t* factors) {
  return wasm_i32x4_add(sums, wasm_i32x4_dot_i16x8(runs, wasm_v128_load32_splat(factors)));
}

I32 finish(RunSums sums) { return sums; }

void store_factors(std::int16_t* to, I32 vector) {
  wasm_v128_store64_lane(to, wasm_i16x8_narrow_i32x4(vector, vector), 0);
}

// Levels are not widened. Two bytes a and b read as the 16-bit value a + 256 b, and shifted as b.
// So with inputs x and y, a x + b y = (a + 256 b) x + b (y - 256 x). Four inputs are kept as their
// two x, and then their two y - 256 x, which just fit in 16 bits.
using Input = std::int16_t;

// Offset to be unsigned, b must leave a + 256 b positive.
constexpr int kLevelLimit = 63;
constexpr bool kUnsignedLevels = true;

void store_inputs(Input* to, const I32 (&run)[4]) {
  for (const I32 four : run) {
    const I32 x = __builtin_shufflevector(four, I32{}, 4, 4, 0, 2);
    store_factors(to, __builtin_shufflevector(four, four, 0, 2, 1, 3) - (x << 8));
    to += 4;
  }
}

[[gnu::always_inline]] inline I32 dot16(I32 sums, const I32 (&levels)[4], const Input* inputs) {
  for (std::size_t k = 0; k < 4; ++k, inputs += 4)
    sums = dot_run(dot_run(sums, levels[k], inputs), wasm_u16x8_shr(levels[k], 8), inputs + 2);
  return sums;
}

}  // namespace
}  // namespace needle::kernels

#include "sets/lookup-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {

constinit const KernelSet kSimd128 = kernel_set<LookupProduct>("simd128");

}  // namespace needle::kernels
