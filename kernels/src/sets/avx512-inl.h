// AVX-512 with VNNI: Intel's Cascade Lake, AMD's Zen 4, and later.
//
// The set is compiled with and without VBMI, which looks levels up in fewer instructions. The
// results are the same.
#pragma once

#include <cstddef>
#include <cstdint>

#include <immintrin.h>

namespace needle::kernels {
namespace {

constexpr std::size_t kWidth = 16;
constexpr std::size_t kFloatRows = 8;
constexpr std::size_t kPanelVectors = 2;
constexpr std::size_t kPanelTokens = 8;
constexpr std::size_t kSweepSums = 24;
constexpr std::size_t kSweepUnroll = 8;
constexpr bool kFetchesFar = true;

using F32 = float __attribute__((vector_size(64)));
using I32 = std::int32_t __attribute__((vector_size(64)));

inline __m512i raw(I32 vector) { return reinterpret_cast<__m512i>(vector); }
inline I32 lanes(__m512i vector) { return reinterpret_cast<I32>(vector); }
inline __m128i load16(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}
inline __m256i load32(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}
inline I32 repeat4(const void* from) {
  return lanes(_mm512_broadcastd_epi32(_mm_loadu_si32(from)));
}
inline __mmask16 first_lanes(std::size_t count) {
  return static_cast<__mmask16>((1U << count) - 1);
}

inline F32 fused(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }

inline F32 load_part(const float* from, std::size_t count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

inline void store_part(float* to, F32 vector, std::size_t count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), vector);
}

inline F32 load_halves(const std::uint16_t* from) { return _mm512_cvtph_ps(load32(from)); }

inline void store_transposed(std::int8_t* to, const I32 (&run)[1]) {
  const __m128i order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_shuffle_epi8(_mm512_cvtepi32_epi8(raw(run[0])), order));
}

inline I32 repeat16(const std::uint8_t* from) {
  return lanes(_mm512_broadcast_i32x4(load16(from)));
}

struct Halves {
  I32 first;
  I32 second;
};

inline Halves load_rows(const std::uint8_t* from, std::size_t stride) {
  const auto two_rows = [&](std::size_t row) {
    return _mm512_inserti64x4(_mm512_castsi256_si512(load32(from + row * stride)),
                              load32(from + (row + 4) * stride), 1);
  };
  const __m512i upper = two_rows(0);
  const __m512i lower = two_rows(8);
  return {lanes(_mm512_shuffle_i32x4(upper, lower, 0x88)),
          lanes(_mm512_shuffle_i32x4(upper, lower, 0xDD))};
}

inline I32 lookup(I32 table, I32 indices) {
  return lanes(_mm512_shuffle_epi8(raw(table), raw(indices)));
}

constexpr bool kHasNarrowSums = false;

template <bool Narrow>
inline I32 dot4(I32 sums, I32 levels, I32 inputs) {
  return lanes(_mm512_dpbusd_epi32(raw(sums), raw(levels), raw(inputs)));
}

using Pairs = I32;
using PairSums = I32;

inline Pairs load_pairs(const std::uint8_t* from) {
  return lanes(_mm512_cvtepi8_epi16(load32(from)));
}

inline PairSums dot2(PairSums sums, Pairs pairs, const std::int16_t* factors) {
  return lanes(_mm512_dpwssd_epi32(raw(sums), raw(pairs), raw(repeat4(factors))));
}

inline I32 finish(PairSums sums) { return sums; }

inline void store_int16(std::int16_t* to, I32 vector) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtepi32_epi16(raw(vector)));
}

}  // namespace
}  // namespace needle::kernels

#include "sets/along_512-inl.h"
#include "sets/attention-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {
namespace {

constexpr KernelSet avx512_set() {
  return with_float_kernels({.name = "avx512",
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
