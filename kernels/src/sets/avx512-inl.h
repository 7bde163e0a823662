// What the two sets for AVX-512 with VNNI share.
#pragma once

#include <cstddef>
#include <cstdint>

#include <immintrin.h>

namespace needle::kernels {
namespace {

constexpr std::size_t kWidth = 16;
constexpr std::size_t kFloatRows = 8;
constexpr std::size_t kDotTokens = 8;
constexpr std::size_t kDotTiles = 2;
constexpr std::size_t kDotChains = 4;
constexpr std::size_t kSweepSums = 24;
constexpr std::size_t kSweepUnroll = 8;
constexpr int kLevelLimit = 127;
constexpr bool kUnsignedLevels = true;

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

template <typename Vector>
[[gnu::always_inline]] inline Vector in_place(Vector vector) {
  asm("" : "+v"(vector));
  return vector;
}

inline F32 fused(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }

inline F32 load_part(const float* from, std::size_t count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

inline void store_part(float* to, F32 vector, std::size_t count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), vector);
}

inline F32 load_halves(const std::uint16_t* from) { return _mm512_cvtph_ps(load32(from)); }

using Input = std::int8_t;

inline void store_inputs(Input* to, const I32 (&run)[1]) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(raw(run[0])));
}

inline I32 repeat16(const std::uint8_t* from) {
  return lanes(_mm512_broadcast_i32x4(load16(from)));
}

inline I32 lookup(I32 table, I32 indices) {
  return lanes(_mm512_shuffle_epi8(raw(table), raw(indices)));
}

[[gnu::always_inline]] inline I32 dot16(I32 sums, const I32 (&levels)[4], const Input* inputs) {
  for (std::size_t k = 0; k < 4; ++k)
    sums = lanes(_mm512_dpbusd_epi32(raw(sums), raw(levels[k]), raw(repeat4(inputs + 4 * k))));
  return sums;
}

constexpr std::size_t kRun = 2;
using Runs = I32;
using RunSums = I32;

inline Runs load_runs(const std::uint8_t* from) {
  return lanes(_mm512_cvtepi8_epi16(load32(from)));
}

inline RunSums dot_run(RunSums sums, Runs runs, const std::int16_t* factors) {
  return lanes(_mm512_dpwssd_epi32(raw(sums), raw(runs), raw(repeat4(factors))));
}

inline I32 finish(RunSums sums) { return sums; }

inline void store_factors(std::int16_t* to, I32 vector) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtepi32_epi16(raw(vector)));
}

}  // namespace
}  // namespace needle::kernels

#include "sets/table-inl.h"
