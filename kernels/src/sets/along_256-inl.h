// The steps of along_rows-inl.h that cross the two 128-bit parts of a 256-bit vector.
#pragma once

#include "sets/along_rows-inl.h"

namespace needle::kernels {
namespace {

template <size_t Bits, size_t Block>
[[gnu::always_inline]] inline void read_input(const std::int8_t* first,
                                              const std::int8_t* /*second*/, I32* x) {
  const auto* runs = reinterpret_cast<const std::uint8_t*>(first);
  if constexpr (Bits == 2) {
    for (size_t k = 0; k < 4; k += 2) {
      const Halves some = load_rows(runs + 16 * k, 16);
      x[k] = some.first;
      x[k + 1] = some.second;
    }
    transpose(x);
  } else {
    for (size_t k = 0; k < Block / 32; k += 2) {
      const Halves some = load_rows(runs + 32 * k, 8);
      interleave<std::int64_t>(by_nibble(some.first), by_nibble(some.second), x[k], x[k + 1]);
    }
  }
}

template <bool Narrow, size_t Blocks>
[[gnu::always_inline]] inline I32 add_parts(const I32* fours, size_t /*block*/) {
  const __m256i first = raw(fours[0]);
  const __m256i second = raw(fours[1]);
  return whole_sums<Narrow>(
      add_sums<Narrow>(lanes(_mm256_blend_epi32(first, second, 0xF0)),
                       lanes(_mm256_permute2x128_si256(first, second, 0x21))));
}

}  // namespace
}  // namespace needle::kernels
