// Helpers on the bytes of a set's vectors.
//
// Beyond what vector-inl.h lists, the set defines:
//   repeat16(p)                   the 16 bytes at p, in each 128-bit part
//   lookup(table, indices)        bytes chosen within each part, by indices below 16
#pragma once

#include "sets/vector-inl.h"

namespace needle::kernels {
namespace {

using U8 = std::uint8_t __attribute__((vector_size(sizeof(I32))));
using U32 = std::uint32_t __attribute__((vector_size(sizeof(I32))));

// The lower or the upper nibble of each byte.
[[gnu::always_inline]] inline I32 nibbles(I32 bytes, bool upper) {
#ifdef __ARM_NEON  // which alone has an instruction that shifts bytes
  if (upper) return reinterpret_cast<I32>(reinterpret_cast<U8>(bytes) >> 4);
#endif
  return (upper ? bytes >> 4 : bytes) & 0x0F0F0F0F;
}

// `table` repeats every 16 bytes.
[[gnu::always_inline]] inline I32 lookup_nibbles(I32 table, I32 bytes, bool upper) {
#ifdef __AVX512VBMI__  // vpermb reads six bits of an index, so the nibble needs no mask
  return lanes(_mm512_permutexvar_epi8(raw(upper ? bytes >> 4 : bytes), raw(table)));
#else
  return lookup(table, nibbles(bytes, upper));
#endif
}

// Interleaves the lower or the upper halves of each 128-bit part, an Element at a time.
template <typename Element, size_t Half, size_t... Index>
inline I32 interleave_as(I32 a, I32 b, std::index_sequence<Index...> /*elements*/) {
  // NOLINTNEXTLINE(modernize-use-using): GCC would ignore the attribute on an alias
  typedef Element Elements __attribute__((vector_size(sizeof(I32))));
  constexpr size_t kInPart = 16 / sizeof(Element);
  return reinterpret_cast<I32>(
      __builtin_shufflevector(reinterpret_cast<Elements>(a), reinterpret_cast<Elements>(b),
                              (Index / kInPart * kInPart + (Half * kInPart + Index % kInPart) / 2 +
                               Index % 2 * sizeof...(Index))...));
}

template <typename Element>
[[gnu::always_inline]] inline void interleave(I32 a, I32 b, I32& lower, I32& upper) {
  using Indices = std::make_index_sequence<sizeof(I32) / sizeof(Element)>;
  lower = interleave_as<Element, 0>(a, b, Indices{});
  upper = interleave_as<Element, 1>(a, b, Indices{});
}

// Transposes 4 x 4 lanes in each 128-bit part.
[[gnu::always_inline]] inline void transpose(I32 (&words)[4]) {
  I32 pairs[4];
  interleave<std::int32_t>(words[0], words[1], pairs[0], pairs[1]);
  interleave<std::int32_t>(words[2], words[3], pairs[2], pairs[3]);
  interleave<std::int64_t>(pairs[0], pairs[2], words[0], words[1]);
  interleave<std::int64_t>(pairs[1], pairs[3], words[2], words[3]);
}

}  // namespace
}  // namespace needle::kernels
