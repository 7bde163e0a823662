#include "needle/kernels/precision.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace needle::kernels {
namespace {

template <typename T>
void widen_as(const std::uint8_t* first, std::size_t stride, std::span<float> out) {
  const auto read = [&](std::size_t step) {
    for (std::size_t i = 0; i < out.size(); ++i) {
      T value;
      std::memcpy(&value, first + i * step, sizeof value);
      out[i] = to_float(value);
    }
  };
  if (stride == sizeof(T))
    read(sizeof(T));  // with a constant step, the loop is vectorised
  else
    read(stride);
}

// Floats near 2^(e + 13) are spaced as halves near 2^e are, so the addition does the rounding.
float round_to_half(float value) {
  const float binade = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & 0x7F800000);
  const float offset = std::clamp(binade, 0x1p-14F, 0x1p16F) * 0x1p13F;
  const float magnitude = (std::abs(value) + offset) - offset;
  return std::copysign(magnitude > kMaxHalf ? HUGE_VALF : magnitude, value);
}

float round_to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const float rounded = std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
  return std::isnan(value) ? value : rounded;
}

}  // namespace

void widen(Precision precision, const std::uint8_t* first, std::size_t stride,
           std::span<float> out) {
  switch (precision) {
    case Precision::f16:
      return widen_as<Half>(first, stride, out);
    case Precision::bf16:
      return widen_as<Bfloat>(first, stride, out);
    case Precision::f32:
      return widen_as<float>(first, stride, out);
    case Precision::f64:
      return widen_as<double>(first, stride, out);
  }
}

void round_to(Precision precision, std::span<float> values) {
  if (precision == Precision::f16)
    for (float& value : values) value = round_to_half(value);
  if (precision == Precision::bf16)
    for (float& value : values) value = round_to_bfloat(value);
}

// Avoids double rounding by rounding to odd: if the float is inexact, it takes the neighbour whose
// last bit is 1, which can never lie midway between two halves.
Half double_to_half(double value) {
  const auto near = static_cast<float>(value);
  const bool stays =
      near == value || !std::isfinite(near) || (std::bit_cast<std::uint32_t>(near) & 1) != 0;
  return to_half(stays ? near : std::nextafter(near, value > near ? HUGE_VALF : -HUGE_VALF));
}

}  // namespace needle::kernels
