// NEON with the dot product of Armv8.2: a Raspberry Pi 5, and phones since about 2018.
#include "sets/neon-inl.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kDotTokens = 16;
constexpr std::size_t kDotTiles = 1;
constexpr std::size_t kSweepSums = 12;
constexpr int kLevelLimit = 127;

[[gnu::always_inline]] inline I32 dot16(I32 sums, const I32 (&levels)[4], const Input* inputs) {
  const int8x16_t x = vld1q_s8(inputs);
  sums = vdotq_laneq_s32(sums, vreinterpretq_s8_s32(levels[0]), x, 0);
  sums = vdotq_laneq_s32(sums, vreinterpretq_s8_s32(levels[1]), x, 1);
  sums = vdotq_laneq_s32(sums, vreinterpretq_s8_s32(levels[2]), x, 2);
  return vdotq_laneq_s32(sums, vreinterpretq_s8_s32(levels[3]), x, 3);
}

// Attention's 16-bit factors are split exactly into two int8, as low + 256 high, so that it can use
// the dot product too. A run of them is four low bytes and then four high ones.
constexpr std::size_t kRun = 4;
using Runs = int8x16_t;

struct RunSums {
  I32 low;
  I32 high;
};

Runs load_runs(const std::uint8_t* from) { return vreinterpretq_s8_u8(vld1q_u8(from)); }

RunSums dot_run(RunSums sums, Runs runs, const std::int16_t* factors) {
  const int8x8_t bytes = vreinterpret_s8_s16(vld1_s16(factors));
  return {vdotq_lane_s32(sums.low, runs, bytes, 0), vdotq_lane_s32(sums.high, runs, bytes, 1)};
}

I32 finish(RunSums sums) { return sums.low + (sums.high << 8); }

void store_factors(std::int16_t* to, I32 vector) {
  // Adding 128 carries into the high byte wherever the low one reads as negative.
  constexpr uint8x8_t kLowThenHigh = {0, 4, 8, 12, 1, 5, 9, 13};
  const uint8x16_t digits = vreinterpretq_u8_s32((vector + 128) ^ 128);
  vst1_s16(to, vreinterpret_s16_u8(vqtbl1_u8(digits, kLowThenHigh)));
}

}  // namespace
}  // namespace needle::kernels

#include "sets/table-inl.h"

namespace needle::kernels {

constinit const KernelSet kNeonDot = kernel_set<DotProduct<2>>("neon-dot");

}  // namespace needle::kernels
