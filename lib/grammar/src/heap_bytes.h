// The heap memory that a container holds itself, without what its elements point to.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace needle::grammar {

// What a typical allocator uses for a block of `size` bytes, with its header and padding.
constexpr std::size_t block_bytes(std::size_t size) {
  return size == 0 ? 0 : (size + 31) / 16 * 16;
}

// For an object made by std::make_shared, whose block also holds the reference counts.
template <typename T>
constexpr std::size_t shared_block_bytes() {
  return block_bytes(sizeof(T) + 16);
}

template <typename T>
std::size_t heap_bytes(const std::vector<T>& items) {
  return block_bytes(items.capacity() * sizeof(T));
}

inline std::size_t heap_bytes(const std::vector<bool>& bits) {
  return block_bytes(bits.capacity() / 8);
}

inline std::size_t heap_bytes(const std::string& text) {
  return text.capacity() > std::string().capacity() ? block_bytes(text.capacity() + 1) : 0;
}

}  // namespace needle::grammar
