// What the two NEON sets share: everything but how they multiply integers.
#pragma once

#include <arm_neon.h>

#include "sets/four_lanes-inl.h"

namespace needle::kernels {
namespace {

constexpr bool kUnsignedLevels = false;
constexpr std::size_t kDotChains = 4;
constexpr std::size_t kSweepUnroll = 8;

inline F32 fused(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }

inline F32 load_halves(const std::uint16_t* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

inline I32 lookup(I32 table, I32 indices) {
  return vreinterpretq_s32_u8(
      vqtbl1q_u8(vreinterpretq_u8_s32(table), vreinterpretq_u8_s32(indices)));
}

// GCC would put off a block's sums until all its levels are unpacked, and spill those.
template <typename Vector>
[[gnu::always_inline]] inline Vector in_place(Vector vector) {
  asm("" : "+w"(vector));
  return vector;
}

using Input = std::int8_t;

inline void store_inputs(Input* to, const I32 (&run)[4]) {
  const auto halves = [](I32 a, I32 b) {
    return vreinterpretq_s8_s16(vuzp1q_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b)));
  };
  vst1q_s8(to, vuzp1q_s8(halves(run[0], run[1]), halves(run[2], run[3])));
}

}  // namespace
}  // namespace needle::kernels
