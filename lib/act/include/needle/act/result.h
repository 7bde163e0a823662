#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

#include "needle/formats/error.h"
#include "needle/formats/json.h"
#include "needle/formats/text/ascii.h"

namespace needle::act {

using Seconds = std::chrono::duration<double>;

inline constexpr std::size_t kMaxResultBytes = std::size_t{1} << 20;

// What came of one call.
struct Result {
  static Result failure(std::string_view why) { return {Json::Object{{"error", why}}, true}; }

  // The JSON that the text holds, or else the trimmed text as a string.
  static Result from_text(std::string_view text) {
    try {
      return {Json::parse(text)};
    } catch (const Error&) {
      return {trimmed(text)};
    }
  }

  Json value;  // what the model is given
  bool failed = false;
};

}  // namespace needle::act
