#include "needle/formats/text/ascii.h"

#include <cmath>

// Emscripten's standard library has no from_chars for floats.
#include <fast_float/fast_float.h>

namespace needle {

double parse_double(std::string_view text) {
  double value = NAN;
  fast_float::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace needle
