// SIMD128's product for 2-bit codes, which looks sums up instead of multiplying.
//
// A matrix has BitPlanes if each bit of a code adds a fixed amount to its level. A row's product
// then follows from two sums: of the inputs whose code has the low bit, and of those whose code has
// the high bit. Four inputs have 16 subsets, so one swizzle finds their share of such a sum for 16
// rows. A subset's sum takes 10 bits. SubsetSums holds it as two digits of 5 bits, so that eight
// lookups can be added up in bytes. All of this is exact.
#pragma once

#include <wasm_simd128.h>

#include "sets/product-inl.h"

namespace needle::kernels {
namespace {

constexpr int kDigitBits = 5;
constexpr int kSubsetOffset = 512;  // makes any sum of four int8 unsigned
constexpr size_t kLookupsPerByte = 1 << (8 - kDigitBits);

// The four inputs are 4 bytes apart, as QuantizedRows stores neighbours.
inline void tabulate_four(const std::int8_t* x, SubsetSums& table) {
  const auto input = [x](size_t k) { return wasm_i16x8_shr(wasm_v128_load8_splat(x + 4 * k), 8); };
  I32 first = wasm_i16x8_splat(kSubsetOffset);  // the subsets without the last input
  first = wasm_i16x8_add(first, input(0) & wasm_i16x8_const(0, -1, 0, -1, 0, -1, 0, -1));
  first = wasm_i16x8_add(first, input(1) & wasm_i16x8_const(0, 0, -1, -1, 0, 0, -1, -1));
  first = wasm_i16x8_add(first, input(2) & wasm_i16x8_const(0, 0, 0, 0, -1, -1, -1, -1));
  const I32 second = wasm_i16x8_add(first, input(3));
  const I32 digit = wasm_i16x8_splat((1 << kDigitBits) - 1);
  store(table.low, wasm_u8x16_narrow_i16x8(first & digit, second & digit));
  store(table.high, wasm_u8x16_narrow_i16x8(wasm_u16x8_shr(first, kDigitBits),
                                            wasm_u16x8_shr(second, kDigitBits)));
}

// Fills in a row's subset sums from its values.
inline void tabulate(const QuantizedRows rows, size_t row) {
  SubsetSums* table = rows.subset_sums + row * rows.blocks * BitPlanes::kFours;
  for (size_t block = 0; block < rows.blocks; ++block) {
    const std::int8_t* x = rows.values + (block * rows.count + row) * rows.block;
    for (size_t i = 0; i < BitPlanes::kFours; ++i) tabulate_four(x + i / 4 * 16 + i % 4, *table++);
  }
}

// The sums of up to kLookupsPerByte lookups, a byte for each row.
struct DigitSums {
  I32 low{};
  I32 high{};

  void add(const SubsetSums& table, I32 subsets) {
    low = wasm_i8x16_add(low, lookup(load<I32>(table.low), subsets));
    high = wasm_i8x16_add(high, lookup(load<I32>(table.high), subsets));
  }
};

// One plane's sums over a block, 16 bits for each row. They may wrap around on the way.
class PlaneSums {
 public:
  void add(DigitSums digits) {
    mixed_ = wasm_i16x8_add(mixed_, join(digits.low, digits.high));
    odd_ =
        wasm_i16x8_add(odd_, join(wasm_u16x8_shr(digits.low, 8), wasm_u16x8_shr(digits.high, 8)));
  }

  // Each is too large by kExcess.
  I32 of_even_bytes() const { return wasm_i16x8_sub(mixed_, wasm_i16x8_shl(odd_, 8)); }
  I32 of_odd_bytes() const { return odd_; }

  static constexpr int kExcess = kSubsetOffset * BitPlanes::kFours;

 private:
  static I32 join(I32 low, I32 high) {
    return wasm_i16x8_add(low, wasm_i16x8_shl(high, kDigitBits));
  }

  I32 mixed_{};  // the even bytes' sums, plus 256 times the odd ones'
  I32 odd_{};
};

// For each row, its two planes' sums as a pair of int16.
[[gnu::always_inline]] inline void sum_planes(const BitPlanes& planes, const SubsetSums* table,
                                              I32 (&pairs)[4]) {
  PlaneSums sums[2];
  const std::uint8_t(*bits)[BitPlanes::kRows] = planes.bits;
#pragma GCC unroll 1
  for (size_t four = 0; four < BitPlanes::kFours; four += kLookupsPerByte) {
    DigitSums digits[2];
#pragma GCC unroll 2
    for (size_t i = 0; i < kLookupsPerByte; ++i, ++bits, ++table) {
      const I32 both = load<I32>(bits);
      digits[0].add(*table, both & 0x0F0F0F0F);
      digits[1].add(*table, both >> 4 & 0x0F0F0F0F);
    }
    sums[0].add(digits[0]);
    sums[1].add(digits[1]);
  }
  interleave<std::int16_t>(sums[0].of_even_bytes(), sums[1].of_even_bytes(), pairs[0], pairs[1]);
  interleave<std::int16_t>(sums[0].of_odd_bytes(), sums[1].of_odd_bytes(), pairs[2], pairs[3]);
}

// Rows [first, first + count) times one token.
[[gnu::noinline]] inline void multiply_planes(const PackedMatrix& matrix, size_t first,
                                              size_t count, const QuantizedRows& input,
                                              size_t token, float* out) {
  constexpr size_t kRows = BitPlanes::kRows;
  const int base = matrix.levels[0] - matrix.offset;
  const int low_rise = matrix.levels[1] - matrix.levels[0];
  const int high_rise = matrix.levels[2] - matrix.levels[0];
  const I32 rises = I32{} + ((low_rise & 0xFFFF) | high_rise << 16);
  const int excess = (low_rise + high_rise) * PlaneSums::kExcess;
  const size_t blocks = input.blocks;
  for (size_t row = first / kRows * kRows; row < first + count; row += kRows) {
    const BitPlanes* planes = matrix.planes + row / kRows * blocks;
    float totals[kRows] = {};
    for (size_t block = 0; block < blocks; ++block, ++planes) {
      I32 pairs[4];
      sum_planes(*planes, input.subset_sums + (token * blocks + block) * BitPlanes::kFours, pairs);
      const size_t index = block * input.count + token;
      // In 64 bits, as a block that held NaN has an arbitrary sum.
      const auto rest = static_cast<std::int32_t>(std::int64_t{input.sums[index]} * base - excess);
      const F32 scale = splat(input.scales[index]);
      for (size_t v = 0; v < 4; ++v) {
        const I32 sum = wasm_i32x4_add(wasm_i32x4_dot_i16x8(pairs[v], rises), I32{} + rest);
        float* total = totals + v * kWidth;
        store(total, fused(to_floats(sum) * load(planes->scales + v * kWidth), scale, load(total)));
      }
    }
    if (row >= first && row + kRows <= first + count) {
      for (size_t i = 0; i < kRows; i += kWidth) store(out + (row - first) + i, load(totals + i));
    } else {
      for (size_t i = row < first ? first : row; i < lesser(row + kRows, first + count); ++i)
        out[i - first] = totals[i - row];
    }
  }
}

}  // namespace
}  // namespace needle::kernels
