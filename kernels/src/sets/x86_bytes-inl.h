// The integer products of `ssse3` and `avx2`, whose one instruction for bytes adds them up in
// pairs.
//
// The set defines multiply_pairs(u, s): unsigned bytes times signed ones, with each two neighbours
// added up in 16 bits.
#pragma once

namespace needle::kernels {
namespace {

// A pair saturates at 16 bits. Offset to be unsigned, two such levels times 127 just fit.
constexpr int kLevelLimit = 64;
constexpr bool kUnsignedLevels = true;

[[gnu::always_inline]] inline I32 dot16(I32 sums, const I32 (&levels)[4], const Input* inputs) {
  for (std::size_t k = 0; k < 4; ++k)
    sums = in_place(sums + add_halves(multiply_pairs(levels[k], repeat4(inputs + 4 * k))));
  return sums;
}

// Each look-up's two bytes are weighted and added at once.
struct SignSums {
  U16 sums;

  static SignSums start(std::uint16_t excess, I32 ab) {
    return {-(reinterpret_cast<U16>(multiply_pairs(I32{} + 0x01010101, ab)) * excess)};
  }
  void add(I32 found, I32 ab) {
    sums = in_place(sums + reinterpret_cast<U16>(multiply_pairs(found, ab)));
  }
  I32 total(I32 /*ab*/) const { return reinterpret_cast<I32>(in_place(sums)); }
};

inline RunSums dot_run(RunSums sums, Runs runs, const std::int16_t* factors) {
  return sums + multiply_halves(runs, repeat4(factors));
}

}  // namespace
}  // namespace needle::kernels
