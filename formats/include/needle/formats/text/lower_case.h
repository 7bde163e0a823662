// For names whose letter case does not matter. Only ASCII changes, whatever the locale.
#pragma once

#include <string>
#include <string_view>

namespace needle {

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  return lower;
}

}  // namespace needle
