// Rounding keys and values into a page of the cache.
#pragma once

#include "sets/vector-inl.h"

namespace needle::kernels {
namespace {

using Shorts = std::uint16_t __attribute__((vector_size(2 * kWidth)));
using BytePairs = std::uint16_t __attribute__((vector_size(kWidth)));
using SingleBytes = std::uint8_t __attribute__((vector_size(kWidth)));

// Keys and values are padded to whole vectors, and the padding gets zeros.
inline void store_slot(const PageLayout& given, const float* key, const float* value,
                       std::uint8_t* head, size_t slot) {
  const PageLayout layout = given;
  const float largest_key = largest_magnitude(key, layout.qk_dim);
  const float largest_value = largest_magnitude(value, layout.v_dim);
  store(head + layout.key_scales + slot * sizeof(float), largest_key * (1.0F / 127));
  store(head + layout.value_scales + slot * sizeof(float), largest_value * (1.0F / 127));

  std::uint8_t* keys = head + 2 * slot;
  const F32 key_factor = rounding_factor(largest_key, 127);
  each_vector(layout.qk_dim, [&](auto at) {
    const I32 rounded = round_product(at.get(key), key_factor);
    const auto pairs = reinterpret_cast<BytePairs>(__builtin_convertvector(rounded, SingleBytes));
#pragma GCC unroll 8
    for (size_t i = 0; i < kWidth / 2; ++i) store(keys + (at.index + 2 * i) * kPageSlots, pairs[i]);
  });

  // Two slots share each 16 bits. The even one is written first.
  std::uint8_t* values = head + layout.values + slot / 2 * 2 * layout.value_width;
  const F32 value_factor = rounding_factor(largest_value, 127);
  each_vector(layout.v_dim, [&](auto at) {
    const auto rounded =
        __builtin_convertvector(round_product(at.get(value), value_factor), Shorts);
    std::uint8_t* place = values + 2 * at.index;
    store(place, slot % 2 == 0 ? rounded & 0xFF : (load<Shorts>(place) & 0xFF) | rounded << 8);
  });
}

}  // namespace
}  // namespace needle::kernels
