// AVX2 with VNNI's dot products on 256 bits: Intel's Alder Lake, the N100 among them, and later.
//
// The same instructions have a second encoding in AVX-512, so the set is compiled once for each.
#pragma once

#include "sets/avx_vectors-inl.h"

namespace needle::kernels {
namespace {

constexpr int kLevelLimit = 127;
constexpr bool kUnsignedLevels = true;

// Ten sums hide a dot product's five cycles, at two a cycle.
constexpr std::size_t kDotTokens = 8;
constexpr std::size_t kDotTiles = 1;
constexpr std::size_t kDotChains = 4;

[[gnu::always_inline]] inline I32 dot16(I32 sums, const I32 (&levels)[4], const Input* inputs) {
  for (std::size_t k = 0; k < 4; ++k)
    sums = lanes(_mm256_dpbusd_epi32(raw(sums), raw(levels[k]), raw(repeat4(inputs + 4 * k))));
  return sums;
}

inline RunSums dot_run(RunSums sums, Runs runs, const std::int16_t* factors) {
  return lanes(_mm256_dpwssd_epi32(raw(sums), raw(runs), raw(repeat4(factors))));
}

}  // namespace
}  // namespace needle::kernels

#include "sets/table-inl.h"
