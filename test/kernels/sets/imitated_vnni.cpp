// The `avx-vnni` set with plain loops for its two instructions, so that any AVX2 machine tests it.
#include <cstdint>
#include <cstring>

#include <immintrin.h>

namespace {

template <typename Left, typename Right>
[[gnu::noinline]] __m256i dot_in_lanes(__m256i sums, __m256i left, __m256i right) {
  constexpr std::size_t kCount = sizeof(__m256i) / sizeof(Left);
  std::uint32_t lanes[8];
  Left a[kCount];
  Right b[kCount];
  std::memcpy(lanes, &sums, sizeof lanes);
  std::memcpy(a, &left, sizeof a);
  std::memcpy(b, &right, sizeof b);
  for (std::size_t i = 0; i < kCount; ++i)
    lanes[i * 8 / kCount] += static_cast<std::uint32_t>(a[i] * b[i]);
  std::memcpy(&sums, lanes, sizeof lanes);
  return sums;
}

}  // namespace

// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*)
#undef _mm256_dpbusd_epi32
#undef _mm256_dpwssd_epi32
#define _mm256_dpbusd_epi32 dot_in_lanes<std::uint8_t, std::int8_t>
#define _mm256_dpwssd_epi32 dot_in_lanes<std::int16_t, std::int16_t>
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)

#include "sets/avx_vnni-inl.h"

namespace needle::kernels::test {

extern const KernelSet kImitatedVnni;
constinit const KernelSet kImitatedVnni = kernel_set<DotProduct<2>>("avx-vnni");

}  // namespace needle::kernels::test
