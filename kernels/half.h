// IEEE binary16, one value at a time. Kernel sets convert whole vectors.
#pragma once

#include <bit>
#include <cstdint>

namespace needle::kernels {

enum class Half : std::uint16_t {};

inline float to_float(Half half) {
  const auto bits = static_cast<std::uint32_t>(half);
  const std::uint32_t sign = (bits & 0x8000) << 16;
  const std::uint32_t shifted = (bits & 0x7FFF) << 13;
  if ((bits & 0x7C00) == 0x7C00) return std::bit_cast<float>(sign | 0x7F800000 | shifted);
  // Multiplying corrects the exponent's bias, and normalises a subnormal.
  const float magnitude = std::bit_cast<float>(shifted) * 0x1p112F;
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(magnitude));
}

// Rounds to nearest, ties to even. From 65520 up the result is infinite.
inline Half to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = bits >> 16 & 0x8000;
  const std::uint32_t magnitude = bits & 0x7FFFFFFF;
  if (magnitude > 0x7F800000) return static_cast<Half>(sign | 0x7E00);
  if (magnitude >= 0x47800000) return static_cast<Half>(sign | 0x7C00);
  if (magnitude < 0x38800000) {
    // Floats near 0.5 are spaced as subnormal halves are, so the addition does the rounding.
    const auto sum = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F);
    return static_cast<Half>(sign | (sum & 0x7FF));
  }
  const std::uint32_t rounded = magnitude + 0xFFF + (magnitude >> 13 & 1);
  return static_cast<Half>(sign | (rounded - 0x38000000) >> 13);
}

}  // namespace needle::kernels
