// Vectors of four lanes in portable code, for the scalar, NEON and SIMD128 sets.
#pragma once

#include <cstddef>
#include <cstdint>

namespace needle::kernels {
namespace {

constexpr std::size_t kWidth = 4;
constexpr std::size_t kFloatRows = 4;

using F32 = float __attribute__((vector_size(16)));
using I32 = std::int32_t __attribute__((vector_size(16)));

inline F32 load_part(const float* from, std::size_t count) {
  F32 vector{};
  for (std::size_t i = 0; i < count && i < kWidth; ++i) vector[i] = from[i];
  return vector;
}

inline void store_part(float* to, F32 vector, std::size_t count) {
  for (std::size_t i = 0; i < count && i < kWidth; ++i) to[i] = vector[i];
}

inline void store_transposed(std::int8_t* to, const I32 (&run)[4]) {
  const I32 bytes = (run[0] & 0xFF) | (run[1] & 0xFF) << 8 | (run[2] & 0xFF) << 16 | run[3] << 24;
  __builtin_memcpy(to, &bytes, sizeof bytes);
}

}  // namespace
}  // namespace needle::kernels
