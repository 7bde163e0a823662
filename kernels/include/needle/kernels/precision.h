// The floating-point types that checkpoints come in.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "needle/kernels/half.h"

namespace needle::kernels {

enum class Precision : std::uint8_t { f16, bf16, f32, f64 };

enum class Bfloat : std::uint16_t {};

inline float to_float(Bfloat value) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(value) << 16);
}
inline float to_float(float value) { return value; }
inline float to_float(double value) { return static_cast<float>(value); }

// Reads out.size() values that are `stride` bytes apart, at any alignment.
void widen(Precision precision, const std::uint8_t* first, std::size_t stride,
           std::span<float> out);

// Rounds each to the nearest value of that precision, ties to even.
void round_to(Precision precision, std::span<float> values);

// Rounds once, which going by way of a float would not.
Half double_to_half(double value);

}  // namespace needle::kernels
