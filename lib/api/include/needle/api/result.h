#pragma once

#include <cstddef>
#include <string_view>

#include "needle/formats/json.h"

namespace needle::api {

inline constexpr std::size_t kMaxResultBytes = std::size_t{1} << 20;

// What came of one call.
struct Result {
  static Result failure(std::string_view why) { return {Json::Object{{"error", why}}, true}; }

  // The JSON that the text holds, or else the trimmed text as a string. What is not Unicode
  // becomes U+FFFD.
  static Result from_text(std::string_view text);

  Json value;  // what the model is given
  bool failed = false;
};

// Many tools report a failure in their result alone: {"error": "offline"}, or {"ok": false}.
// The object may also be in text, among other lines.
Result with_stated_failure(Result result);

}  // namespace needle::api
