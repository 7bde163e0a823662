// Little-endian reading and writing, with every read checked.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "needle/formats/error.h"

namespace needle {

static_assert(std::endian::native == std::endian::little, "weights are used as they lie in files");

using ByteSpan = std::span<const std::uint8_t>;
using Bytes = std::vector<std::uint8_t>;

// Where size_t has 32 bits, a number that does not fit stays too large for any limit.
constexpr std::size_t saturated_size(std::uint64_t number) {
  return number < SIZE_MAX ? static_cast<std::size_t>(number) : SIZE_MAX;
}

inline ByteSpan bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

template <typename T, std::size_t Extent>
ByteSpan bytes_of(std::span<T, Extent> values) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const std::uint8_t*>(values.data()), values.size_bytes()};
}

inline std::string_view text_of(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Constant bytes, and whatever keeps them alive. Copies share.
struct Blob {
  ByteSpan bytes;
  std::shared_ptr<const void> owner;  // null for static data

  static Blob owning(Bytes content) {
    auto held = std::make_shared<const Bytes>(std::move(content));
    return {*held, held};
  }

  // `part` lies within these bytes.
  Blob share(ByteSpan part) const { return {part, owner}; }
};

class ByteReader {
 public:
  explicit ByteReader(ByteSpan bytes) : bytes_(bytes) {}

  // `what` names the field, for the error when the bytes run out.
  ByteSpan take(std::uint64_t count, std::string_view what) {
    if (count > remaining())
      fail("cut off at byte {}: {} needs {} bytes, and {} are left", offset_, what, count,
           remaining());
    const ByteSpan taken = bytes_.subspan(offset_, static_cast<std::size_t>(count));
    offset_ += taken.size();
    return taken;
  }

  template <typename T>
  T read(std::string_view what) {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, take(sizeof value, what).data(), sizeof value);
    return value;
  }

  std::size_t offset() const { return offset_; }
  std::size_t remaining() const { return bytes_.size() - offset_; }

 private:
  ByteSpan bytes_;
  std::size_t offset_ = 0;
};

inline void append_bytes(Bytes& out, ByteSpan bytes) {
  const std::size_t end = out.size();
  out.resize(end + bytes.size());
  if (!bytes.empty()) std::memcpy(out.data() + end, bytes.data(), bytes.size());
}

template <typename T>
void append_value(Bytes& out, const T& value) {
  append_bytes(out, bytes_of(std::span(&value, 1)));
}

}  // namespace needle
