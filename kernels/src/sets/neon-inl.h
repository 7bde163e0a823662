// What the two NEON sets share: everything but dot16 and its inputs.
#pragma once

#include <arm_neon.h>

#include "sets/four_lanes-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kSumChains = 4;
constexpr std::size_t kPanelVectors = 2;
constexpr std::size_t kSweepSums = 16;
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

// GCC would put off a block's sums until all its levels are unpacked, and spill those.
inline I32 computed_now(I32 sum) {
  asm volatile("" : "+w"(sum));
  return sum;
}

using Pairs = int16x8_t;  // the first of each pair, and then the second
using PairSums = I32;

inline Pairs load_pairs(const std::uint8_t* from) {
  constexpr uint8x8_t kEvenThenOdd = {0, 2, 4, 6, 1, 3, 5, 7};
  return vmovl_s8(vreinterpret_s8_u8(vtbl1_u8(vld1_u8(from), kEvenThenOdd)));
}

inline PairSums dot2(PairSums sums, Pairs pairs, const std::int16_t* factors) {
  std::uint32_t both;
  __builtin_memcpy(&both, factors, sizeof both);
  const int16x4_t lanes = vcreate_s16(both);
  return vmlal_high_lane_s16(vmlal_lane_s16(sums, vget_low_s16(pairs), lanes, 0), pairs, lanes, 1);
}

inline I32 finish(PairSums sums) { return sums; }

inline void store_int16(std::int16_t* to, I32 vector) { vst1_s16(to, vmovn_s32(vector)); }

}  // namespace
}  // namespace needle::kernels
