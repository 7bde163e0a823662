// Short texts, such as arguments, settings and numbers. Nothing here depends on the locale.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace needle {

inline bool is_one_of(char c, std::string_view chars) { return chars.find(c) != chars.npos; }

// Without JSON's white space at either end.
inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

// The trimmed items between commas, empty ones included. A blank list has none.
inline std::vector<std::string_view> comma_separated(std::string_view list) {
  std::vector<std::string_view> items;
  if (trimmed(list).empty()) return items;
  for (std::size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    items.push_back(trimmed(list.substr(start, end - start)));
  }
  return items;
}

// For names whose letter case does not matter. Only ASCII changes.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  return lower;
}

// The decimal number that the text starts with, in any locale, or NaN if there is none. One that is
// too large is infinite, and one that is too small is 0.
double parse_double(std::string_view text);

}  // namespace needle
