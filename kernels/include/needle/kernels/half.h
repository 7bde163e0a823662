// IEEE binary16, one value at a time. Kernel sets convert whole vectors.
#pragma once

#include <bit>
#include <cstdint>

namespace needle::kernels {

enum class Half : std::uint16_t {};

inline constexpr float kMaxHalf = 65504;

// It has no branches, so that loops over it are vectorised, and no subnormal floats, which are
// slow.
inline float to_float(Half half) {
  constexpr std::int32_t kRebias = (127 - 15) << 23;
  const auto bits = static_cast<std::int32_t>(half);
  const std::int32_t magnitude = bits & 0x7FFF;
  const std::int32_t is_special = -static_cast<std::int32_t>(magnitude >= 0x7C00);
  const std::int32_t is_small = -static_cast<std::int32_t>(magnitude < 0x400);
  const std::int32_t normal = (magnitude << 13) + kRebias + (kRebias & is_special);
  const auto small = std::bit_cast<std::int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((bits & 0x8000) << 16 | (small & is_small) | (normal & ~is_small));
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
