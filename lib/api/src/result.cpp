#include "needle/api/result.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "needle/api/loose_json.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/unicode.h"

namespace needle::api {
namespace {

// What a result says of its call. Of an object's members, the greatest counts.
enum class Verdict : std::uint8_t { none, success, failure };

// Of `key: value`, as JSON, Python or JavaScript writes it.
Verdict verdict_of(std::string_view member) {
  constexpr std::string_view kNoError[] = {"",    "null", "none", "undefined", "false", "0",
                                           "0.0", "\"\"", "''",   "{}",        "[]"};
  const std::size_t colon = member.find(':');
  if (colon == member.npos) return Verdict::none;
  std::string_view key = trimmed(member.substr(0, colon));
  if (key.size() > 1 && is_one_of(key[0], "\"'")) key = key.substr(1, key.size() - 2);
  const std::string name = lower_case(key);
  const std::string said = lower_case(trimmed(member.substr(colon + 1)));
  if (name == "error" && std::ranges::count(kNoError, said) == 0) return Verdict::failure;
  if (name != "ok" && name != "success") return Verdict::none;
  return said == "false" ? Verdict::failure : said == "true" ? Verdict::success : Verdict::none;
}

// Takes the object at the start of the text, which need not be JSON: Python or Node may have
// printed it, or a shell removed its quotes. So only its brackets, commas and strings are followed.
Verdict take_object(std::string_view& text) {
  Verdict verdict = Verdict::none;
  std::size_t depth = 1;
  std::size_t member = 1;  // where the present one starts
  std::size_t at = 1;
  char quote = 0;
  for (char before = '{'; at < text.size(); ++at) {
    const char c = text[at];
    if (quote != 0) {
      if (c == '\\' && at + 1 < text.size()) ++at;
      if (c == quote) quote = 0;
    } else if (is_one_of(c, "\"'") && is_one_of(before, "{[(,:")) {
      quote = c;
    } else if (is_one_of(c, "{[")) {
      ++depth;
    } else if (is_one_of(c, "}]") && --depth == 0) {
      break;
    } else if (c == ',' && depth == 1) {
      verdict = std::max(verdict, verdict_of(text.substr(member, at - member)));
      member = at + 1;
    }
    if (!is_one_of(c, " \t\r\n")) before = c;
  }
  verdict = std::max(verdict, verdict_of(text.substr(member, at - member)));
  text.remove_prefix(at);
  return verdict;
}

// Of the objects that start a line, the last that has a verdict decides.
bool states_failure(std::string_view text) {
  Verdict last = Verdict::none;
  while (!(text = trimmed(text)).empty()) {
    if (const Verdict verdict = text[0] == '{' ? take_object(text) : Verdict::none;
        verdict != Verdict::none)
      last = verdict;
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
  return last == Verdict::failure;
}

}  // namespace

Result Result::from_text(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string repaired = repair_utf8(text);
  // Python writes NaN into JSON, and half a surrogate pair for a byte that is not UTF-8.
  std::string json = repaired;
  Json::mend_surrogates(json);
  try {
    return {trimmed(json).starts_with('{') ? parse_loose_json(json) : Json::parse(json)};
  } catch (const Error&) {
    return {trimmed(repaired)};
  }
}

Result with_stated_failure(Result result) {
  if (result.failed) return result;
  const std::string text =
      result.value.is_string() ? result.value.as_string() : result.value.dump();
  if (!states_failure(text)) return result;
  const Json value = Result::from_text(text).value;  // a tool may have encoded its JSON twice
  const Json* error = value.find("error");
  const bool says_why = error != nullptr && error->is_string() && !error->as_string().empty();
  return Result::failure(says_why ? error->as_string() : text);
}

}  // namespace needle::api
