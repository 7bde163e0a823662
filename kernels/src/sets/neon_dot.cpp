// NEON with the dot product of Armv8.2: a Raspberry Pi 5, and phones since about 2018.
#include "sets/neon-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kPanelTokens = 8;
constexpr bool kHasNarrowSums = false;

using Inputs = int8x16_t;

inline Inputs load_inputs(const std::int8_t* from) { return vld1q_s8(from); }

template <bool Narrow>
I32 dot16(I32 sum, const I32 (&levels)[4], Inputs inputs) {
  sum = vdotq_laneq_s32(sum, vreinterpretq_s8_s32(levels[0]), inputs, 0);
  sum = vdotq_laneq_s32(sum, vreinterpretq_s8_s32(levels[1]), inputs, 1);
  sum = vdotq_laneq_s32(sum, vreinterpretq_s8_s32(levels[2]), inputs, 2);
  return computed_now(vdotq_laneq_s32(sum, vreinterpretq_s8_s32(levels[3]), inputs, 3));
}

}  // namespace
}  // namespace needle::kernels

#include "sets/across_rows-inl.h"
#include "sets/attention-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {

constinit const KernelSet kNeonDot = with_float_kernels({.name = "neon-dot",
                                                         .level_limit = 127,
                                                         .unsigned_levels = false,
                                                         .sweep_queries = kSweepQueries,
                                                         .multiply = multiply,
                                                         .attend = attend});

}  // namespace needle::kernels
