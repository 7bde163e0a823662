// Vectors of four lanes in portable code, for the scalar, SSSE3, NEON and SIMD128 sets.
#pragma once

#include <cstddef>
#include <cstdint>

namespace needle::kernels {
namespace {

constexpr std::size_t kWidth = 4;
constexpr std::size_t kFloatRows = 4;

using F32 = float __attribute__((vector_size(16)));
using I32 = std::int32_t __attribute__((vector_size(16)));
using U16 = std::uint16_t __attribute__((vector_size(16)));

inline F32 load_part(const float* from, std::size_t count) {
  F32 vector{};
  for (std::size_t i = 0; i < count && i < kWidth; ++i) vector[i] = from[i];
  return vector;
}

inline void store_part(float* to, F32 vector, std::size_t count) {
  for (std::size_t i = 0; i < count && i < kWidth; ++i) to[i] = vector[i];
}

inline I32 repeat16(const std::uint8_t* from) {
  I32 vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

// From f16, for a processor that has no such instruction. Each lane holds its 16 bits
// sign-extended. They move into a float's places, and a multiplication corrects the exponent's
// bias.
inline F32 halves_to_floats(I32 halves) {
  constexpr int kExponent = 0x0F800000;
  const I32 bits = halves << 13 & static_cast<int>(0x8FFFE000);
  const I32 is_special = (bits & kExponent) == kExponent;  // infinite, or NaN
  return reinterpret_cast<F32>(bits | (is_special & 0x70000000)) * 0x1p112F;
}

}  // namespace
}  // namespace needle::kernels
