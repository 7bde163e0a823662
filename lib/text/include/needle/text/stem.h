#pragma once

#include <string>
#include <string_view>

namespace needle {

// Snowball's English stem of a lower-case word: "remind" for both "reminder" and "reminding". Any
// thread may call it.
std::string english_stem(std::string_view word);

}  // namespace needle
