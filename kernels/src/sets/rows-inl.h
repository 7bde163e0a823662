// Kernels on one row of floats. kernel_set.h says what each computes.
#pragma once

#include "sets/vector-inl.h"

namespace needle::kernels {
namespace {

// Stored is float, or std::uint16_t for f16.
template <typename Stored>
inline void widen(const Stored* values, float* out, size_t n) {
  each_vector(n, [&](auto at) { at.put(out, at.get(values)); });
}

inline float dot(const float* a, const float* b, size_t n) {
  F32 sums[4] = {};
  size_t i = 0;
  for (; i + 4 * kWidth <= n; i += 4 * kWidth)
    for (size_t k = 0; k < 4; ++k)
      sums[k] = fused(load(a + i + k * kWidth), load(b + i + k * kWidth), sums[k]);
  const auto add = [&](auto at) { sums[0] = fused(at.get(a), at.get(b), sums[0]); };
  each_vector(n, add, i);
  return sum_of((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

inline void scale_add(float* y, float a, const float* x, float b, size_t n) {
  each_vector(n, [&](auto at) { at.put(y, fused(at.get(x), splat(b), at.get(y) * a)); });
}

inline float unit_scale(const float* x, size_t n) {
  return 1 / __builtin_sqrtf(dot(x, x, n) / static_cast<float>(n) + 1e-6F);
}

inline void norm(const float* x, const float* gain, float* out, size_t n) {
  const float scale = unit_scale(x, n);
  each_vector(n, [&](auto at) { at.put(out, at.get(x) * at.get(gain) * scale); });
}

// Computing a scale is a long chain of dependent instructions, so a few rows are interleaved.
inline void norm_and_rotate(float* heads, size_t count, const float* gain, const HeadRows& given) {
  constexpr size_t kAtOnce = 16;
  const HeadRows rows = given;
  const size_t half = rows.dim / 2;
  for (size_t first = 0; first < rows.rows; first += kAtOnce) {
    const size_t present = lesser(kAtOnce, rows.rows - first);
    for (size_t head = 0; head < count; ++head) {
      float* const start = heads + first * rows.stride + head * rows.dim;
      float scales[kAtOnce];
      for (size_t k = 0; k < present; ++k)
        scales[k] = unit_scale(start + k * rows.stride, rows.dim);
      for (size_t k = 0; k < present; ++k) {
        float* x = start + k * rows.stride;
        const float* angles = rows.angles + (first + k) * rows.angle_stride;
        each_vector(half, [&](auto at) {
          const F32 a = at.get(x) * at.get(gain);
          const F32 b = at.get(x + half) * at.get(gain + half);
          const F32 cosine = at.get(angles);
          const F32 sine = at.get(angles + half);
          at.put(x, fused(a, cosine, -b * sine) * scales[k]);
          at.put(x + half, fused(b, cosine, a * sine) * scales[k]);
        });
      }
    }
  }
}

inline void convolve(const float* taps, size_t tap_stride, const float* const* inputs, size_t count,
                     float* out, size_t n) {
  each_vector(n, [&](auto at) {
    F32 sum{};
    for (size_t j = 0; j < count; ++j)
      sum = fused(at.get(taps + j * tap_stride), at.get(inputs[j]), sum);
    at.put(out, sum);
  });
}

inline void gate(float* gates, const float* x, size_t n) {
  each_vector(n, [&](auto at) { at.put(gates, gated(at.get(x), at.get(gates))); });
}

inline size_t argmax(const float* x, size_t n) {
  F32 largest = splat(kLowest);
  each_vector(n, [&](auto at) { largest = larger(at.or_else(at.get(x), kLowest), largest); });
  const float peak = largest_of(largest);
  const int none = static_cast<int>(n) - 1;
  I32 places = I32{} + none;
  each_vector(n, [&](auto at) {
    const I32 here = at.get(x) == peak ? kLaneNumbers + static_cast<int>(at.index) : places;
    places = here < places ? here : places;
  });
  return static_cast<size_t>(reduce(places, [](I32 a, I32 b) { return a < b ? a : b; }));
}

inline float sum_exp(const float* x, size_t n, float shift) {
  F32 sum{};
  each_vector(n, [&](auto at) { sum += at.or_else(exp(at.get(x) - shift), 0); });
  return sum_of(sum);
}

}  // namespace
}  // namespace needle::kernels
