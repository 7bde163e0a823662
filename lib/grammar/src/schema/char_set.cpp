#include "needle/grammar/schema/char_set.h"

#include <algorithm>

#include "needle/formats/text/unicode.h"

namespace needle::schema {

CharSet::CharSet(std::vector<CharRange> ranges) {
  std::ranges::sort(ranges);
  for (const CharRange range : ranges) {
    if (ranges_.empty() || range.first > ranges_.back().last + 1)
      ranges_.push_back(range);
    else
      ranges_.back().last = std::max(ranges_.back().last, range.last);
  }
}

CharSet CharSet::complement() const {
  CharSet gaps;
  char32_t next = 0;
  for (const CharRange range : ranges_) {
    if (range.first > next) gaps.ranges_.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kLastChar) gaps.ranges_.push_back({next, kLastChar});
  return gaps;
}

CharSet CharSet::ignoring_case() const {
  std::vector<CharRange> both = ranges_;
  for (const CharRange range : ranges_) {
    for (const char32_t a : {U'A', U'a'}) {
      const char32_t first = std::max(range.first, a);
      const char32_t last = std::min<char32_t>(range.last, a + 25);
      if (first <= last) both.push_back({first ^ 0x20, last ^ 0x20});
    }
  }
  return CharSet(std::move(both));
}

std::u32string code_points(std::string_view text) {
  std::u32string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const CodePoint next = first_code_point(text);
    out += next.length > 0 ? next.value : U'\uFFFD';
    text.remove_prefix(std::max<std::size_t>(next.length, 1));
  }
  return out;
}

}  // namespace needle::schema
