// Rounding keys and values into a page of the cache.
#pragma once

#include <type_traits>

#include "sets/vector-inl.h"

namespace needle::kernels {
namespace {

// A run of int8 as one integer: for each lane of a vector, and for each of a vector's runs.
using Run = std::conditional_t<kRun == 2, std::uint16_t, std::uint32_t>;
using LaneRuns = Run __attribute__((vector_size(kRun * kWidth)));
using VectorRuns = Run __attribute__((vector_size(kWidth)));
using LaneShorts = std::uint16_t __attribute__((vector_size(2 * kWidth)));
using LaneBytes = std::uint8_t __attribute__((vector_size(kWidth)));

// Keys and values are padded to whole vectors, and the padding gets zeros.
inline void store_slot(const PageLayout& given, const float* key, const float* value,
                       std::uint8_t* head, size_t slot) {
  const PageLayout layout = given;
  const float largest_key = largest_magnitude(key, layout.qk_dim);
  const float largest_value = largest_magnitude(value, layout.v_dim);
  store(head + layout.key_scales + slot * sizeof(float), largest_key * (1.0F / 127));
  store(head + layout.value_scales + slot * sizeof(float), largest_value * (1.0F / 127));

  std::uint8_t* keys = head + kRun * slot;
  const F32 key_factor = rounding_factor(largest_key, 127);
  each_vector(layout.qk_dim, [&](auto at) {
    // GCC narrows in vector registers only by halves.
    const auto rounded =
        __builtin_convertvector(round_product(at.get(key), key_factor), LaneShorts);
    const auto runs = reinterpret_cast<VectorRuns>(__builtin_convertvector(rounded, LaneBytes));
#pragma GCC unroll 8
    for (size_t i = 0; i < kWidth / kRun; ++i)
      store(keys + (at.index + kRun * i) * kPageSlots, runs[i]);
  });

  // The slots of a run are written in order, so each keeps the bytes before its own.
  std::uint8_t* values = head + layout.values + slot / kRun * kRun * layout.value_width;
  const F32 value_factor = rounding_factor(largest_value, 127);
  const auto shift = static_cast<Run>(slot % kRun * 8);
  const auto earlier = static_cast<Run>((1U << shift) - 1);
  each_vector(layout.v_dim, [&](auto at) {
    const auto rounded =
        __builtin_convertvector(round_product(at.get(value), value_factor), LaneRuns);
    std::uint8_t* place = values + kRun * at.index;
    store(place, (load<LaneRuns>(place) & earlier) | rounded << shift);
  });
}

}  // namespace
}  // namespace needle::kernels
