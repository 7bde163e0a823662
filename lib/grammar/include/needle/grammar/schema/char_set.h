#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace needle::schema {

inline constexpr char32_t kLastChar = 0x10FFFF;

constexpr bool is_surrogate(char32_t c) { return c >= 0xD800 && c <= 0xDFFF; }

constexpr char32_t from_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

struct CharRange {
  char32_t first;
  char32_t last;

  bool is_empty() const { return first > last; }
  CharRange overlap(CharRange other) const {
    return {std::max(first, other.first), std::min(last, other.last)};
  }
  // Surrogates are not characters. They may remain in the middle, where they do no harm.
  CharRange without_surrogate_ends() const {
    return {is_surrogate(first) ? U'\uE000' : first, is_surrogate(last) ? U'\uD7FF' : last};
  }
  auto operator<=>(const CharRange&) const = default;  // NOLINT(modernize-use-nullptr)
};

inline constexpr CharRange kEveryChar{0, kLastChar};

// A set of code points.
class CharSet {
 public:
  CharSet() = default;
  CharSet(std::initializer_list<CharRange> ranges) : CharSet(std::vector(ranges)) {}
  explicit CharSet(std::vector<CharRange> ranges);

  CharSet complement() const;
  // With the other case of each ASCII letter.
  CharSet ignoring_case() const;

  // In rising order, and with gaps between them.
  const std::vector<CharRange>& ranges() const { return ranges_; }

 private:
  std::vector<CharRange> ranges_;
};

// A byte that is not UTF-8 becomes U+FFFD.
std::u32string code_points(std::string_view text);

}  // namespace needle::schema
