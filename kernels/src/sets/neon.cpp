// The NEON that every AArch64 CPU has, a Raspberry Pi 4's included.
#include "sets/neon-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kPanelTokens = 4;
constexpr bool kHasNarrowSums = true;

// Four such levels times 127 fit in 16 bits.
constexpr int kLevelLimit = 64;

// Each four inputs, repeated in every lane.
using Inputs = int32x4x4_t;

Inputs load_inputs(const std::int8_t* from) {
  return vld4q_dup_s32(reinterpret_cast<const std::int32_t*>(from));
}

template <bool Narrow>
I32 dot16(I32 sum, const I32 (&levels)[4], Inputs inputs) {
  int16x8_t low{};   // rows 0 and 1
  int16x8_t high{};  // rows 2 and 3
  for (std::size_t k = 0; k < 4; ++k) {
    const int8x16_t w = vreinterpretq_s8_s32(levels[k]);
    const int8x16_t x = vreinterpretq_s8_s32(inputs.val[k]);
    low = k == 0 ? vmull_s8(vget_low_s8(w), vget_low_s8(x))
                 : vmlal_s8(low, vget_low_s8(w), vget_low_s8(x));
    high = k == 0 ? vmull_high_s8(w, x) : vmlal_high_s8(high, w, x);
  }
  if constexpr (Narrow) return computed_now(vpadalq_s16(sum, vpaddq_s16(low, high)));
  return computed_now(vaddq_s32(sum, vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high))));
}

}  // namespace
}  // namespace needle::kernels

#include "sets/across_rows-inl.h"
#include "sets/attention-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {

constinit const KernelSet kNeon = with_float_kernels({.name = "neon",
                                                      .level_limit = kLevelLimit,
                                                      .unsigned_levels = false,
                                                      .sweep_queries = kSweepQueries,
                                                      .multiply = multiply,
                                                      .attend = attend});

}  // namespace needle::kernels
