// AVX2 with VNNI's dot products on 256 bits: Intel's Alder Lake, the N100 among them, and later.
//
// The same instructions have a second encoding in AVX-512, so the set is compiled once for each.
#pragma once

#include "sets/avx_vectors-inl.h"

namespace needle::kernels {
namespace {

// Ten sums hide a dot product's five cycles, at two a cycle.
constexpr std::size_t kPanelVectors = 2;
constexpr std::size_t kPanelTokens = 5;

constexpr bool kHasNarrowSums = false;

template <bool Narrow>
inline I32 dot4(I32 sums, I32 levels, I32 inputs) {
  return lanes(_mm256_dpbusd_epi32(raw(sums), raw(levels), raw(inputs)));
}

inline PairSums dot2(PairSums sums, Pairs pairs, const std::int16_t* factors) {
  return lanes(_mm256_dpwssd_epi32(raw(sums), pairs, repeat4(factors)));
}

}  // namespace
}  // namespace needle::kernels

#include "sets/along_256-inl.h"
#include "sets/attention-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {
namespace {

constexpr KernelSet avx_vnni_set() {
  return with_float_kernels({.name = "avx-vnni",
                             .level_limit = 127,
                             .unsigned_levels = true,
                             .sweep_queries = kSweepQueries,
                             .looks_ahead = true,
                             .has_avx2 = true,
                             .multiply = multiply,
                             .attend = attend});
}

}  // namespace
}  // namespace needle::kernels
