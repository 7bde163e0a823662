#pragma once

#include "needle/kernels/kernel_set.h"
#include "sets/attention-inl.h"
#include "sets/hadamard-inl.h"
#include "sets/lanes-inl.h"
#include "sets/mlp-inl.h"
#include "sets/product-inl.h"
#include "sets/rows-inl.h"
#include "sets/store-inl.h"

namespace needle::kernels {
namespace {

// The set's table. TwoBits is its Method for 2-bit codes: see product-inl.h.
template <typename TwoBits>
constexpr KernelSet kernel_set(const char* name) {
  KernelSet set{.name = name,
                .lanes = kWidth,
                .level_limit = kLevelLimit,
                .unsigned_levels = kUnsignedLevels,
                .two_bit_coding = TwoBits::kCoding,
                .sweep_queries = kSweepQueries,
                .has_avx2 = kWidth >= 8};
  set.quantize = quantize<TwoBits>;
  set.multiply = multiply<TwoBits>;
  set.attend = attend;
  set.store = store_slot;
  set.widen = widen<std::uint16_t>;
  set.dot = dot;
  set.scale_add = scale_add;
  set.unit_scale = unit_scale;
  set.norm = norm;
  set.hadamard = hadamard;
  set.norm_and_rotate = norm_and_rotate;
  set.convolve = convolve;
  set.gate = gate;
  set.lane_gates = lane_gates;
  set.sinkhorn = sinkhorn;
  set.blend_lanes = blend_lanes;
  set.mix_lanes = mix_lanes;
  set.hadamard_mlp = hadamard_mlp;
  set.kronecker_mlp = kronecker_mlp;
  set.argmax = argmax;
  set.sum_exp = sum_exp;
  return set;
}

}  // namespace
}  // namespace needle::kernels
