// What the two NEON sets share: everything but dot16.
#pragma once

#include <arm_neon.h>

#include "sets/four_lanes-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kSumChains = 4;
constexpr std::size_t kPanelVectors = 2;
constexpr std::size_t kSweepSums = 12;
constexpr std::size_t kSweepUnroll = 8;

inline F32 fused(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }

inline F32 load_halves(const std::uint16_t* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

inline I32 repeat16(const std::uint8_t* from) { return vreinterpretq_s32_u8(vld1q_u8(from)); }

struct Halves {
  I32 first;
  I32 second;
};

inline Halves load_rows(const std::uint8_t* from, std::size_t /*stride*/) {
  return {repeat16(from), repeat16(from + 16)};
}

inline I32 lookup(I32 table, I32 indices) {
  return vreinterpretq_s32_u8(
      vqtbl1q_u8(vreinterpretq_u8_s32(table), vreinterpretq_u8_s32(indices)));
}

using Inputs = int8x16_t;

inline Inputs load_inputs(const std::int8_t* from) { return vld1q_s8(from); }

using Pairs = int16x8_t;

// The two products of each pair are summed apart, until finish().
struct PairSums {
  int32x4_t low;
  int32x4_t high;
};

inline Pairs load_pairs(const std::uint8_t* from) {
  return vmovl_s8(vreinterpret_s8_u8(vld1_u8(from)));
}

inline PairSums dot2(PairSums sums, Pairs pairs, const std::int16_t* factors) {
  std::int32_t both;
  __builtin_memcpy(&both, factors, sizeof both);
  const int16x8_t repeated = vreinterpretq_s16_s32(vdupq_n_s32(both));
  return {vmlal_s16(sums.low, vget_low_s16(pairs), vget_low_s16(repeated)),
          vmlal_high_s16(sums.high, pairs, repeated)};
}

inline I32 finish(PairSums sums) { return vpaddq_s32(sums.low, sums.high); }

inline void store_int16(std::int16_t* to, I32 vector) { vst1_s16(to, vmovn_s32(vector)); }

}  // namespace
}  // namespace needle::kernels
