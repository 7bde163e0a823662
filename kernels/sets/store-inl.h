// Rounding keys and values into a page of the cache.
#pragma once

#include "needle/kernels/sets/vector-inl.h"

namespace needle::kernels {
namespace {

// Calls put(i, integer) for each value, and returns what the integer 1 is worth.
template <typename Put>
inline float round_to_int8(const float* x, size_t n, Put put) {
  const float largest = largest_magnitude(x, n);
  const F32 factor = rounding_factor(largest, 127);
  each_vector(n, [&](auto at) {
    std::int32_t integers[kWidth];
    store(integers, round_product(at.get(x), factor));
    for (size_t i = 0; i < lesser(kWidth, n - at.index); ++i)
      put(at.index + i, static_cast<std::uint8_t>(integers[i]));
  });
  return largest / 127;
}

inline void store_slot(const PageLayout& layout, const float* key, const float* value,
                       std::uint8_t* head, size_t slot) {
  std::uint8_t* keys = head + 2 * slot;
  std::uint8_t* values = head + layout.values + slot / 2 * 2 * layout.value_width + slot % 2;
  const auto put_key = [=](size_t i, std::uint8_t byte) {
    keys[i / 2 * 2 * kPageSlots + i % 2] = byte;
  };
  const auto put_value = [=](size_t i, std::uint8_t byte) { values[2 * i] = byte; };
  store(head + layout.key_scales + slot * sizeof(float),
        round_to_int8(key, layout.qk_dim, put_key));
  store(head + layout.value_scales + slot * sizeof(float),
        round_to_int8(value, layout.v_dim, put_value));
}

}  // namespace
}  // namespace needle::kernels
