// SSSE3, for x86-64 without AVX2: a virtual machine of type x86-64-v2, a Celeron or an Atom.
#include <tmmintrin.h>

#include "sets/four_lanes-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kDotTokens = 4;
constexpr std::size_t kDotTiles = 2;
constexpr std::size_t kDotChains = 2;
constexpr std::size_t kLookupTokens = 4;
constexpr std::size_t kLookupUnroll = 2;
constexpr std::size_t kSweepSums = 12;
constexpr std::size_t kSweepUnroll = 2;

__m128i raw(I32 vector) { return reinterpret_cast<__m128i>(vector); }
I32 lanes(__m128i vector) { return reinterpret_cast<I32>(vector); }
I32 repeat4(const void* from) { return lanes(_mm_shuffle_epi32(_mm_loadu_si32(from), 0)); }

template <typename Vector>
[[gnu::always_inline]] inline Vector in_place(Vector vector) {
  asm("" : "+x"(vector));
  return vector;
}

F32 fused(F32 a, F32 b, F32 c) { return a * b + c; }

F32 load_halves(const std::uint16_t* from) {
  const __m128i halves = _mm_loadu_si64(from);
  return halves_to_floats(lanes(_mm_unpacklo_epi16(halves, halves)) >> 16);
}

I32 lookup(I32 table, I32 indices) { return lanes(_mm_shuffle_epi8(raw(table), raw(indices))); }
I32 multiply_pairs(I32 u, I32 s) { return lanes(_mm_maddubs_epi16(raw(u), raw(s))); }
I32 multiply_halves(I32 a, I32 b) { return lanes(_mm_madd_epi16(raw(a), raw(b))); }
I32 add_halves(I32 halves) { return multiply_halves(halves, I32{} + 0x00010001); }

using Input = std::int8_t;

void store_inputs(Input* to, const I32 (&run)[4]) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_packs_epi16(_mm_packs_epi32(raw(run[0]), raw(run[1])),
                                   _mm_packs_epi32(raw(run[2]), raw(run[3]))));
}

constexpr std::size_t kRun = 2;
using Runs = I32;
using RunSums = I32;

Runs load_runs(const std::uint8_t* from) {
  const __m128i bytes = _mm_loadu_si64(from);
  return lanes(_mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8));
}

I32 finish(RunSums sums) { return sums; }

void store_factors(std::int16_t* to, I32 vector) {
  _mm_storeu_si64(to, _mm_packs_epi32(raw(vector), raw(vector)));
}

}  // namespace
}  // namespace needle::kernels

#include "sets/x86_bytes-inl.h"
// After the set's own definitions.
#include "sets/lookup-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {

constinit const KernelSet kSsse3 = kernel_set<LookupProduct>("ssse3");

}  // namespace needle::kernels
