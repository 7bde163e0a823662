#include "needle/formats/checkpoint/npy.h"

#include <string>

namespace needle {

Bytes npy_header(const Shape& shape) {
  using namespace std::string_view_literals;
  constexpr std::string_view kMagicAndVersion = "\x93NUMPY\1\0"sv;
  constexpr std::size_t kAlignment = 64;

  std::string text = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  for (const std::size_t length : shape) text += fmt::format("{},", length);
  text += "), }";
  const std::size_t unpadded = kMagicAndVersion.size() + sizeof(std::uint16_t) + text.size() + 1;
  text.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ');
  text += '\n';

  Bytes out;
  append_bytes(out, bytes_of(kMagicAndVersion));
  append_value(out, static_cast<std::uint16_t>(text.size()));
  append_bytes(out, bytes_of(text));
  return out;
}

}  // namespace needle
