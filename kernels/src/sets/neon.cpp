// The NEON that every AArch64 CPU has, a Raspberry Pi 4's included.
#include "sets/neon-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kDotTokens = 4;
constexpr std::size_t kDotTiles = 2;
constexpr std::size_t kLookupTokens = 4;
constexpr std::size_t kLookupUnroll = 2;
constexpr std::size_t kSweepSums = 16;

// Four such levels times 127 fit in 16 bits.
constexpr int kLevelLimit = 64;

[[gnu::always_inline]] inline I32 dot16(I32 sums, const I32 (&levels)[4], const Input* inputs) {
  const int32x4x4_t fours = vld4q_dup_s32(reinterpret_cast<const std::int32_t*>(inputs));
  int16x8_t low{};   // rows 0 and 1
  int16x8_t high{};  // rows 2 and 3
  for (std::size_t k = 0; k < 4; ++k) {
    const int8x16_t w = vreinterpretq_s8_s32(levels[k]);
    const int8x16_t x = vreinterpretq_s8_s32(fours.val[k]);
    low = k == 0 ? vmull_s8(vget_low_s8(w), vget_low_s8(x))
                 : vmlal_s8(low, vget_low_s8(w), vget_low_s8(x));
    high = k == 0 ? vmull_high_s8(w, x) : vmlal_high_s8(high, w, x);
  }
  return vaddq_s32(sums, vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high)));
}

I32 add_halves(I32 halves) { return vpaddlq_s16(vreinterpretq_s16_s32(halves)); }

// Each byte is widened as it is added, and weighted at the end.
struct SignSums {
  uint16x8_t low;
  uint16x8_t high;

  static SignSums start(std::uint16_t excess, I32 /*ab*/) {
    return {U16{} - excess, U16{} - excess};
  }
  void add(I32 found, I32 /*ab*/) {
    low = in_place(vaddw_u8(low, vget_low_u8(vreinterpretq_u8_s32(found))));
    high = in_place(vaddw_high_u8(high, vreinterpretq_u8_s32(found)));
  }
  I32 total(I32 ab) const {
    const uint16x8_t weights = vmovl_u8(vget_low_u8(vreinterpretq_u8_s32(ab)));
    return vreinterpretq_s32_u16(vpaddq_u16(low * weights, high * weights));
  }
};

constexpr std::size_t kRun = 2;
using Runs = int16x8_t;  // the first of each run, and then the second
using RunSums = I32;

Runs load_runs(const std::uint8_t* from) {
  constexpr uint8x8_t kEvenThenOdd = {0, 2, 4, 6, 1, 3, 5, 7};
  return vmovl_s8(vreinterpret_s8_u8(vtbl1_u8(vld1_u8(from), kEvenThenOdd)));
}

RunSums dot_run(RunSums sums, Runs runs, const std::int16_t* factors) {
  std::uint32_t both = 0;
  __builtin_memcpy(&both, factors, sizeof both);
  const int16x4_t lanes = vcreate_s16(both);
  return vmlal_high_lane_s16(vmlal_lane_s16(sums, vget_low_s16(runs), lanes, 0), runs, lanes, 1);
}

I32 finish(RunSums sums) { return sums; }

void store_factors(std::int16_t* to, I32 vector) { vst1_s16(to, vmovn_s32(vector)); }

}  // namespace
}  // namespace needle::kernels

#include "sets/lookup-inl.h"
#include "sets/table-inl.h"

namespace needle::kernels {

constinit const KernelSet kNeon = kernel_set<LookupProduct>("neon");

}  // namespace needle::kernels
