// Helpers on the vectors of one kernel set.
//
// The -inl.h files are compiled once for each set. Its file defines, in the unnamed namespace:
//   kWidth, F32, I32         the lanes in a vector, and the compiler's vector types
//   fused(a, b, c)           a * b + c
//   load_part, store_part    the first lanes of a vector; the rest load as 0
//   load_halves(p)           a vector from f16
//   in_place(v)              v, in a register. GCC then neither reorders sums through it nor sees
//                            that it is a constant, with which `larger` would take two
//                            instructions.
//   kFloatRows               the rows of a small float product that fit in registers
// Nothing here may call an inline function from outside, the standard library's included: the
// linker could keep the copy compiled for this set, and use it on a CPU that lacks the
// instructions.
#pragma once

#include <utility>

#include "needle/kernels/operands.h"

namespace needle::kernels {
namespace {

using std::size_t;
using LaneIndices = std::make_index_sequence<kWidth>;

constexpr float kLowest = -3e38F;

constexpr float kLog2E = 1.44269504F;

constexpr size_t lesser(size_t a, size_t b) { return a < b ? a : b; }
inline float inverse_root(size_t n) { return 1 / __builtin_sqrtf(static_cast<float>(n)); }

// Starts to bring a line into the second-level cache.
inline void fetch_for_later(const void* place) { __builtin_prefetch(place, 0, 2); }

template <typename Vector = F32>
inline Vector load(const void* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename Vector>
inline void store(void* to, Vector vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

inline F32 splat(float value) { return value - F32{}; }
inline I32 bits_of(F32 vector) { return reinterpret_cast<I32>(vector); }
inline F32 from_bits(I32 vector) { return reinterpret_cast<F32>(vector); }
inline F32 to_floats(I32 vector) { return __builtin_convertvector(vector, F32); }
inline F32 magnitude(F32 vector) { return from_bits(bits_of(vector) & 0x7FFFFFFF); }

// If either is NaN, these give b.
inline F32 larger(F32 a, F32 b) { return a > b ? a : b; }
inline F32 smaller(F32 a, F32 b) { return a < b ? a : b; }

template <size_t... Lane>
constexpr I32 lane_numbers(std::index_sequence<Lane...> /*lanes*/) {
  return I32{static_cast<int>(Lane)...};
}
constexpr I32 kLaneNumbers = lane_numbers(LaneIndices{});

// Lane i takes lane i ^ Distance.
template <size_t Distance, typename Vector, size_t... Lane>
inline Vector swap_lanes(Vector vector, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(vector, vector, (Lane ^ Distance)...);
}

template <size_t Distance = kWidth / 2, typename Vector, typename Combine>
inline auto reduce(Vector vector, Combine combine) {
  vector = combine(vector, swap_lanes<Distance>(vector, LaneIndices{}));
  if constexpr (Distance > 1)
    return reduce<Distance / 2>(vector, combine);
  else
    return +vector[0];
}

template <typename Vector>
inline auto sum_of(Vector vector) {
  return reduce(vector, [](Vector a, Vector b) { return a + b; });
}

inline float largest_of(F32 vector) {
  return reduce(vector, [](F32 a, F32 b) { return larger(a, b); });
}

// A vector's worth of an array, from `index`.
struct Whole {
  size_t index;
  F32 get(const float* array) const { return load(array + index); }
  F32 get(const std::uint16_t* halves) const { return load_halves(halves + index); }
  void put(float* array, F32 vector) const { store(array + index, vector); }
  static F32 or_else(F32 vector, float /*filler*/) { return vector; }
};

// The same at the end of the array, where fewer lanes are left.
struct Part {
  size_t index;
  size_t count;
  F32 get(const float* array) const { return load_part(array + index, count); }
  F32 get(const std::uint16_t* halves) const {
    std::uint16_t rest[kWidth] = {};
    __builtin_memcpy(rest, halves + index, count * sizeof *rest);
    return load_halves(rest);
  }
  void put(float* array, F32 vector) const { store_part(array + index, vector, count); }
  F32 or_else(F32 vector, float filler) const {
    return kLaneNumbers < static_cast<int>(count) ? vector : splat(filler);
  }
};

// Calls body(at) with each Whole of [first, n), then with the Part that is left.
template <typename Body>
[[gnu::always_inline]] inline void each_vector(size_t n, Body body, size_t first = 0) {
  size_t i = first;
  for (; i + kWidth <= n; i += kWidth) body(Whole{i});
  if (i < n) body(Part{i, n - i});
}

// Adding this leaves a small float, rounded to an integer, in the low bits of the sum.
constexpr float kRounder = 0x1.8p23F;

inline I32 round_product(F32 a, F32 b) {
  return bits_of(fused(a, b, splat(kRounder))) - bits_of(splat(kRounder));
}

// Within 3e-7 of exp(x), relatively, for x in [-87, 88]. Other values are moved into that range.
inline F32 exp(F32 x) {
  x = smaller(in_place(splat(88)), larger(in_place(splat(-87)), x));
  const F32 exponent = fused(x, splat(kLog2E), splat(kRounder + 127));  // n, with its bias
  const F32 n = exponent - (kRounder + 127);
  const F32 r = fused(n, splat(2.12194440e-4F), fused(n, splat(-0.693359375F), x));  // x - n ln 2
  // A minimax fit of the relative error.
  F32 series = splat(0.00829028897F);
  series = fused(series, r, splat(0.0418981202F));
  series = fused(series, r, splat(0.166676372F));
  series = fused(series, r, splat(0.499991477F));
  series = fused(series, r, splat(0.999999702F));
  series = fused(series, r, splat(1));
  return series * from_bits(bits_of(exponent) << 23);
}

// x * logistic(gate)
inline F32 gated(F32 x, F32 gate) { return x / (1 + exp(-gate)); }

// The largest in each lane.
inline F32 magnitudes(const float* x, size_t n) {
  F32 largest{};
  each_vector(n, [&](auto at) { largest = larger(largest, magnitude(at.get(x))); });
  return largest;
}

inline float largest_magnitude(const float* x, size_t n) { return largest_of(magnitudes(x, n)); }

// The factor that scales `largest` to `limit`. It is 0 if `largest` is too small to divide by.
inline F32 rounding_factor(float largest, float limit) {
  return splat(largest > 1e-30F ? limit / largest : 0);
}

}  // namespace
}  // namespace needle::kernels
