#include "checkpoint/pickle/value.h"

#include <array>

namespace needle::pickle {

std::string_view Value::type_name() const {
  constexpr std::array<std::string_view, std::variant_size_v<decltype(content)>> kNames{
      "None",   "a boolean", "an integer", "a float", "a string",  "bytes",
      "a list", "a dict",    "a name",     "a dtype", "a storage", "an array"};
  return kNames[content.index()];
}

Heap::Heap(std::size_t file_bytes) : allowance_(4 * file_bytes + (std::size_t{64} << 20)) {}

void Heap::charge(std::size_t bytes) {
  if (bytes > allowance_) fail("repeats its contents until they are many times the file's size");
  allowance_ -= bytes;
}

}  // namespace needle::pickle
