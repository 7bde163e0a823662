#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include "needle/formats/json.h"

namespace needle::act {

using Seconds = std::chrono::duration<double>;

inline constexpr std::size_t kMaxResultBytes = std::size_t{1} << 20;

// What came of one call.
struct Result {
  // {"error": why}
  static Result failure(std::string_view why);
  // The JSON that the text holds, or else the trimmed text as a string.
  static Result from_text(std::string_view text);

  Json value;  // what the model is given
  bool failed = false;
};

}  // namespace needle::act
