// The steps of along_rows-inl.h that cross the four 128-bit parts of a 512-bit vector.
#pragma once

#include "sets/along_rows-inl.h"

namespace needle::kernels {
namespace {

// Cuts a and b, laid end to end, into pieces of Lanes lanes, and takes the even or the odd ones.
template <size_t Lanes, size_t Odd, size_t... Index>
inline I32 alternate(I32 a, I32 b, std::index_sequence<Index...> /*lanes*/) {
  return __builtin_shufflevector(a, b, ((Index / Lanes * 2 + Odd) * Lanes + Index % Lanes)...);
}

template <size_t Lanes>
[[gnu::always_inline]] inline void deinterleave(I32 a, I32 b, I32& even, I32& odd) {
  even = alternate<Lanes, 0>(a, b, LaneIndices{});
  odd = alternate<Lanes, 1>(a, b, LaneIndices{});
}

template <size_t Bits, size_t Block>
[[gnu::always_inline]] inline void read_input(const std::int8_t* first, const std::int8_t* second,
                                              I32* x) {
  if constexpr (Bits == 2) {
    I32 half[4];
    deinterleave<1>(load<I32>(first), load<I32>(first + 64), half[0], half[1]);
    deinterleave<1>(load<I32>(second), load<I32>(second + 64), half[2], half[3]);
    deinterleave<1>(half[0], half[2], x[0], x[2]);
    deinterleave<1>(half[1], half[3], x[1], x[3]);
  } else {
    deinterleave<2>(by_nibble(load<I32>(first)),
                    by_nibble(load<I32>(Block == 64 ? second : first + 64)), x[0], x[1]);
  }
}

// The sums of neighbouring parts: two of a, then two of b.
[[gnu::always_inline]] inline I32 add_neighbours(I32 a, I32 b) {
  deinterleave<4>(a, b, a, b);
  return a + b;
}

template <bool Narrow, size_t Blocks>
[[gnu::always_inline]] inline I32 add_parts(const I32* fours, size_t block) {
  I32 first_half;
  I32 second_half;
  deinterleave<4>(add_neighbours(fours[0], fours[1]), add_neighbours(fours[2], fours[3]),
                  first_half, second_half);
  if constexpr (Blocks == 1) return first_half + second_half;
  return block == 0 ? first_half : second_half;
}

}  // namespace
}  // namespace needle::kernels
