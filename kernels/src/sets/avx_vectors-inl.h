// The vectors of the `avx2` and `avx-vnni` sets, which differ only in how they multiply integers.
#pragma once

#include <cstddef>
#include <cstdint>

#include <immintrin.h>

namespace needle::kernels {
namespace {

constexpr std::size_t kWidth = 8;
constexpr std::size_t kFloatRows = 4;
constexpr std::size_t kSweepSums = 12;
constexpr std::size_t kSweepUnroll = 8;

using F32 = float __attribute__((vector_size(32)));
using I32 = std::int32_t __attribute__((vector_size(32)));
using U16 = std::uint16_t __attribute__((vector_size(32)));

inline __m256i raw(I32 vector) { return reinterpret_cast<__m256i>(vector); }
inline I32 lanes(__m256i vector) { return reinterpret_cast<I32>(vector); }
inline __m128i load16(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}
inline I32 repeat4(const void* from) {
  return lanes(_mm256_broadcastd_epi32(_mm_loadu_si32(from)));
}

template <typename Vector>
[[gnu::always_inline]] inline Vector in_place(Vector vector) {
  asm("" : "+v"(vector));
  return vector;
}

inline __m256i first_lanes(std::size_t count) {
  return raw(I32{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int>(count));
}

// The lanes as int16, which they must fit.
inline __m128i narrowed(I32 vector) {
  return _mm_packs_epi32(_mm256_castsi256_si128(raw(vector)),
                         _mm256_extracti128_si256(raw(vector), 1));
}

inline F32 fused(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }

inline F32 load_part(const float* from, std::size_t count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}

// A masked store takes tens of cycles on Zen 2 and 3.
inline void store_part(float* to, F32 vector, std::size_t count) {
  if (count == kWidth) return _mm256_storeu_ps(to, vector);
  if (count == kWidth / 2) return _mm_storeu_ps(to, _mm256_castps256_ps128(vector));
  _mm256_maskstore_ps(to, first_lanes(count), vector);
}

inline F32 load_halves(const std::uint16_t* from) { return _mm256_cvtph_ps(load16(from)); }

using Input = std::int8_t;

inline void store_inputs(Input* to, const I32 (&run)[2]) {
  // Packing works within each half, which leaves values 0-3, 8-11, 4-7 and 12-15.
  const __m256i words = _mm256_packs_epi32(raw(run[0]), raw(run[1]));
  const __m128i bytes =
      _mm_packs_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_shuffle_epi32(bytes, 0xD8));
}

inline I32 repeat16(const std::uint8_t* from) {
  return lanes(_mm256_broadcastsi128_si256(load16(from)));
}

inline I32 lookup(I32 table, I32 indices) {
  return lanes(_mm256_shuffle_epi8(raw(table), raw(indices)));
}

constexpr std::size_t kRun = 2;
using Runs = I32;
using RunSums = I32;

inline Runs load_runs(const std::uint8_t* from) {
  return lanes(_mm256_cvtepi8_epi16(load16(from)));
}

inline I32 finish(RunSums sums) { return sums; }

inline void store_factors(std::int16_t* to, I32 vector) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), narrowed(vector));
}

}  // namespace
}  // namespace needle::kernels
