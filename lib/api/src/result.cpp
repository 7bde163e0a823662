#include "needle/api/result.h"

#include <algorithm>
#include <optional>
#include <string>

#include "needle/api/loose_json.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/unicode.h"

namespace needle::api {
namespace {

// The failure that an object states, if it does.
std::optional<std::string> failure_in(const Json& object) {
  const Json* error = object.given("error");
  if (error != nullptr && error->is_string() && !error->as_string().empty())
    return error->as_string();
  const auto is_false = [&object](std::string_view key) {
    const Json* flag = object.given(key);
    return flag != nullptr && flag->is_bool() && !flag->as_bool();
  };
  const bool has_error = error != nullptr && error->is_object() && !error->as_object().empty();
  if (has_error || is_false("ok") || is_false("success")) return object.dump();
  return std::nullopt;
}

// The same for an object that cannot be read, such as one with an unescaped quote, or a dict as
// Python prints it. With no structure to go by, the words count at any depth.
bool has_words_of_failure(std::string_view text) {
  std::string words = lower_case(text);
  std::erase_if(words, [](char c) { return trimmed({&c, 1}).empty(); });
  std::ranges::replace(words, '\'', '"');
  constexpr std::string_view kError = R"("error":)";
  for (std::size_t at = words.find(kError); at != words.npos; at = words.find(kError, at + 1)) {
    const std::string start = words.substr(at + kError.size(), 2);
    if ((start.starts_with('"') && start != R"("")") || start == R"({")") return true;
  }
  return words.find(R"("ok":false)") != words.npos ||
         words.find(R"("success":false)") != words.npos;
}

// Text may hold an object too: one that could not be read, or one that a tool encoded twice.
std::optional<std::string> failure_in_text(const std::string& text) {
  if (!trimmed(text).starts_with('{')) return std::nullopt;
  if (const Json held = Result::from_text(text).value; held.is_object()) return failure_in(held);
  return has_words_of_failure(text) ? std::optional(text) : std::nullopt;
}

}  // namespace

Result Result::from_text(std::string_view text) {
  // Python writes NaN into JSON, and half a surrogate pair for a byte that is not UTF-8.
  std::string json = repair_utf8(text);
  Json::mend_surrogates(json);
  try {
    return {trimmed(json).starts_with('{') ? parse_loose_json(json) : Json::parse(json)};
  } catch (const Error&) {
    return {repair_utf8(trimmed(text))};
  }
}

Result with_stated_failure(Result result) {
  if (result.failed) return result;
  const Json& value = result.value;
  const auto why = value.is_string() ? failure_in_text(value.as_string()) : failure_in(value);
  return why ? Result::failure(*why) : result;
}

}  // namespace needle::api
