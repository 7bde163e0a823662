// AVX2 with FMA and F16C: Intel's Haswell, AMD's Zen, and later.
#include "sets/avx_vectors-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kDotTokens = 4;
constexpr std::size_t kDotTiles = 2;
constexpr std::size_t kDotChains = 4;
constexpr std::size_t kLookupTokens = 4;
constexpr std::size_t kLookupUnroll = 2;

I32 multiply_pairs(I32 u, I32 s) { return lanes(_mm256_maddubs_epi16(raw(u), raw(s))); }
I32 multiply_halves(I32 a, I32 b) { return lanes(_mm256_madd_epi16(raw(a), raw(b))); }
I32 add_halves(I32 halves) { return multiply_halves(halves, I32{} + 0x00010001); }

}  // namespace
}  // namespace needle::kernels

#include "sets/x86_bytes-inl.h"
// After the set's own definitions.
#include "sets/lookup-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {

constinit const KernelSet kAvx2 = kernel_set<LookupProduct>("avx2");

}  // namespace needle::kernels
