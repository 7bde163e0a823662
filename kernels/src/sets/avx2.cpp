// AVX2 with FMA and F16C: Intel's Haswell, AMD's Zen, and later.
#include "sets/avx_vectors-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kPanelVectors = 2;
constexpr std::size_t kPanelTokens = 4;

// vpmaddubsw saturates at 16 bits. Offset to be unsigned, two such levels times 127 just fit.
constexpr int kLevelLimit = 64;

// With narrow levels, a lane holds two 16-bit sums until the block ends, which saves a second
// multiplication for each product. `quantize` sees to it that they cannot overflow.
constexpr bool kHasNarrowSums = true;

template <bool Narrow>
I32 dot4(I32 sums, I32 levels, I32 inputs) {
  const I32 pairs = lanes(_mm256_maddubs_epi16(raw(levels), raw(inputs)));
  return Narrow ? lanes(_mm256_add_epi16(raw(sums), raw(pairs))) : sums + add_halves(pairs);
}

PairSums dot2(PairSums sums, Pairs pairs, const std::int16_t* factors) {
  return sums + lanes(_mm256_madd_epi16(pairs, repeat4(factors)));
}

}  // namespace
}  // namespace needle::kernels

#include "sets/along_256-inl.h"
#include "sets/attention-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {

constinit const KernelSet kAvx2 = with_float_kernels({.name = "avx2",
                                                      .level_limit = kLevelLimit,
                                                      .unsigned_levels = true,
                                                      .sweep_queries = kSweepQueries,
                                                      .looks_ahead = true,
                                                      .has_avx2 = true,
                                                      .quantize = quantize<Sums::of_16_bits>,
                                                      .multiply = multiply,
                                                      .attend = attend});

}  // namespace needle::kernels
