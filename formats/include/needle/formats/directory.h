// An archive's directory: where each tensor lies, and how it is stored.
#pragma once

#include <cstddef>
#include <cstdint>

#include "needle/formats/bytes.h"
#include "needle/formats/layout.h"

namespace needle {

inline constexpr std::size_t kTensorAlignment = 64;
inline constexpr std::size_t kMinGroup = 8;
inline constexpr std::size_t kMaxGroup = 4096;

// One entry, byte for byte.
#pragma pack(push, 1)
struct DirectoryRecord {
  std::uint8_t dtype;
  std::uint8_t ndim;
  std::uint16_t reserved;
  std::uint32_t shape[4];
  std::uint64_t offset;
  std::uint64_t nbytes;
  std::uint32_t group;
  std::uint32_t bits;
};
#pragma pack(pop)
static_assert(sizeof(DirectoryRecord) == 44);

struct Tensor : TensorSpec {
  // Both are 0 unless the dtype is CQ.
  std::size_t group = 0;  // a power of two, from kMinGroup to kMaxGroup
  std::size_t bits = 0;   // 1 to 4, or 5 for ternary

  std::size_t offset = 0;  // in the file; a multiple of kTensorAlignment
  ByteSpan bytes;          // aligned for any scalar

  // The bytes that dtype, shape, group and bits imply. Not for a raw tensor.
  std::size_t implied_size() const;

  // T is float for f32, or a 16-bit type for f16.
  template <typename T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

// An Error unless CQ tensors can have groups of this size.
void check_group(std::size_t group);

}  // namespace needle
