#pragma once

#include <string_view>

namespace needle {

// The decimal number that the text starts with, in any locale, or NaN if there is none. One that is
// too large is infinite, and one that is too small is 0.
double parse_double(std::string_view text);

}  // namespace needle
