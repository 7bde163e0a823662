#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace needle::grammar {

class ByteSet {
 public:
  constexpr ByteSet() = default;
  constexpr explicit ByteSet(std::string_view bytes) {
    for (const char byte : bytes) insert(static_cast<std::uint8_t>(byte));
  }

  constexpr void insert(unsigned byte) { words_[byte / 64] |= std::uint64_t{1} << byte % 64; }
  constexpr void insert(unsigned first, unsigned last) {
    for (unsigned word = first / 64; word <= last / 64 && first <= last; ++word) {
      const std::uint64_t from = word == first / 64 ? kFull << first % 64 : kFull;
      words_[word] |= from & (word == last / 64 ? kFull >> (63 - last % 64) : kFull);
    }
  }
  constexpr bool contains(unsigned byte) const { return (words_[byte / 64] >> byte % 64 & 1) != 0; }

 private:
  static constexpr std::uint64_t kFull = ~std::uint64_t{0};
  std::array<std::uint64_t, 4> words_{};
};

}  // namespace needle::grammar
