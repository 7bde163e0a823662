#pragma once

#include "needle/kernels/kernel_set.h"
#include "sets/hadamard-inl.h"
#include "sets/lanes-inl.h"
#include "sets/mlp-inl.h"
#include "sets/quantize-inl.h"
#include "sets/rows-inl.h"
#include "sets/store-inl.h"

namespace needle::kernels {
namespace {

// Fills in the kernels that all sets share. The caller sets the name, the limits of the levels,
// `multiply` and `attend`.
constexpr KernelSet with_float_kernels(KernelSet set) {
  if (set.quantize == nullptr) set.quantize = quantize<Sums::of_32_bits>;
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
