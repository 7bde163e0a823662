#include "needle/formats/shape.h"

#include "needle/formats/error.h"

namespace needle {

std::size_t element_count(const Shape& shape) {
  // Leaves room to multiply by an element's size, or to add up many counts.
  constexpr std::size_t kMaxElements = std::size_t{1} << (sizeof(std::size_t) == 8 ? 48 : 28);
  std::size_t count = 1;
  for (const std::size_t length : shape) {
    if (__builtin_mul_overflow(count, length, &count) || count > kMaxElements)
      fail("shape {} has too many elements", to_string(shape));
  }
  return count;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const std::size_t length : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(length);
  }
  return text + "]";
}

}  // namespace needle
