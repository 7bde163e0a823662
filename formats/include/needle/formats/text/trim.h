// Trimming short texts, such as arguments and settings, and the items of lists in them.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace needle {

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

}  // namespace needle
