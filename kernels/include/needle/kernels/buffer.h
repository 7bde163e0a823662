#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace needle::kernels {

inline constexpr std::size_t kCacheLine = 64;

// Aligns to a cache line, and leaves new elements unwritten: memory that a run never uses is then
// never resident.
template <typename T>
struct BufferAllocator {
  using value_type = T;

  BufferAllocator() = default;
  template <typename U>
  BufferAllocator(const BufferAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), std::align_val_t(kCacheLine)));
  }
  void deallocate(T* memory, std::size_t /*count*/) {
    ::operator delete(memory, std::align_val_t(kCacheLine));
  }
  void construct(T* /*element*/) {}

  bool operator==(const BufferAllocator&) const = default;
};

template <typename T>
using Buffer = std::vector<T, BufferAllocator<T>>;

// What the vector itself has allocated, without whatever its elements own.
template <typename T, typename Allocator>
std::size_t heap_bytes(const std::vector<T, Allocator>& values) {
  return values.capacity() * sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer
}

constexpr std::size_t divide_up(std::size_t value, std::size_t by) { return (value + by - 1) / by; }
constexpr std::size_t round_up(std::size_t value, std::size_t to) {
  return divide_up(value, to) * to;
}

}  // namespace needle::kernels
