#include "labels.h"

#include <algorithm>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/tools/offer.h"

namespace needle::labels {
namespace {

constexpr std::string_view kListKeys[] = {"answers", "function_calls", "tool_calls", "toolCalls"};
constexpr std::string_view kSingleKeys[] = {"function_call", "functionCall"};

Json unquoted(const Json& value) {
  return value.is_string() ? Json::parse(value.as_string()) : value;
}

const Json* arguments_of(const Json& call) {
  return first_given(call, {"arguments", "args", "input", "parameters"});
}

// One call, a list of them, or an object that holds a list.
Json::Array as_calls(Json value) {
  if (value.is_array()) return std::move(value.as_array());
  return calls_in(value).value_or(Json::Array{value});
}

bool is_call(const Json& value) {
  return value.given("function") != nullptr ||
         (value.given("name") != nullptr && arguments_of(value) != nullptr);
}

std::string_view without_fence(std::string_view text) {
  constexpr std::string_view kFence = "```";
  const std::size_t first = text.find('\n');
  if (!text.starts_with(kFence) || !text.ends_with(kFence) || first == text.npos) return text;
  return trimmed(text.substr(first, text.size() - kFence.size() - first));
}

}  // namespace

const Json* first_given(const Json& object, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys)
    if (const Json* value = object.given(key)) return value;
  return nullptr;
}

std::optional<Json> json_in(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> take_tagged(std::string& text, std::string_view tag) {
  const std::string open = fmt::format("<{}>", tag);
  const std::string close = fmt::format("</{}>", tag);
  std::vector<std::string> found;
  std::string rest;
  std::size_t at = 0;
  for (std::size_t start = 0; (start = text.find(open, at)) != text.npos;) {
    const std::size_t end = text.find(close, start);
    if (end == text.npos) fail("has {} with no {}", open, close);
    rest.append(text, at, start - at);
    found.emplace_back(trimmed(std::string_view(text).substr(0, end).substr(start + open.size())));
    at = end + close.size();
  }
  text = rest + text.substr(at);
  return found;
}

Json call_from(const Json& call) {
  constexpr std::string_view kHarmless[] = {"name",       "toolName", "tool_name", "id",
                                            "toolCallId", "type",     "index"};
  const Json* wrapped = call.given("function");
  const Json& function = wrapped != nullptr ? *wrapped : call;
  const Json* other_name = first_given(function, {"toolName", "tool_name"});
  const Json& name = other_name != nullptr ? *other_name : function.at("name");
  const Json* arguments = arguments_of(function);
  for (const auto& [key, value] : function.as_object())
    if (arguments == nullptr && !value.is_null() && std::ranges::count(kHarmless, key) == 0)
      fail(R"(has "{:.60}", and no "arguments")", key);
  return Json::Object{{"name", within("name", [&] { return name.as_string(); })},
                      {"arguments", read_arguments(arguments)}};
}

std::optional<Json::Array> calls_in(const Json& holder) {
  std::optional<Json::Array> calls;
  for (const std::string_view key : kListKeys) {
    const Json* list = holder.given(key);
    if (list == nullptr || (calls && !calls->empty())) continue;
    calls = within(key, [&] { return unquoted(*list).as_array(); });
    for (std::size_t i = 0; i < calls->size(); ++i)
      within(fmt::format("{}[{}]", key, i), [&] { call_from((*calls)[i]); });
  }
  if (calls && !calls->empty()) return calls;
  for (const std::string_view key : kSingleKeys)
    if (const Json* call = holder.given(key))
      return Json::Array{within(key, [&] { return call_from(unquoted(*call)); })};

  for (const auto& [key, value] : holder.as_object()) {
    const std::string lower = lower_case(key);
    const bool holds_some = value.is_array() ? !value.as_array().empty() : value.is_object();
    const bool is_about_calls = lower.find("call") != lower.npos ||
                                lower.find("invocation") != lower.npos ||
                                lower.starts_with("tool_use");
    if (holds_some && is_about_calls)
      fail(R"(has "{:.60}"; expected calls under "answers" or "tool_calls")", key);
  }
  return calls;
}

Json::Array read_text(std::string text, EvalCase& turn) {
  for (const std::string& thought : take_tagged(text, "think")) turn.reasoning += thought;
  Json::Array calls;
  for (const std::string& tagged : take_tagged(text, "tool_call"))
    for (Json& call : as_calls(within("<tool_call>", [&] { return Json::parse(tagged); })))
      calls.push_back(std::move(call));

  // After results, JSON may also be the reply.
  const std::string_view bare = without_fence(trimmed(text));
  const std::optional<Json> json =
      bare.starts_with('{') || bare.starts_with('[') ? json_in(bare) : std::nullopt;
  if (calls.empty() && json) {
    calls = as_calls(*json);
    if (!turn.follows_results || std::ranges::all_of(calls, is_call)) return calls;
    calls.clear();
  }
  if (!turn.prose.empty() && !trimmed(text).empty()) turn.prose += '\n';
  turn.prose += trimmed(text);
  return calls;
}

void expect_no_call_in_prose(const EvalCase& turn) {
  const std::string_view prose = turn.prose;
  if (!turn.answers.empty() || prose.empty()) return;
  const auto has = [&](std::string_view part) { return prose.find(part) != prose.npos; };
  const auto is_called = [&](const Tool& tool) {
    for (std::size_t at = 0; (at = prose.find(tool.name, at)) != prose.npos; ++at)
      if (prose.substr(at + tool.name.size(), 1).find_first_of("({[\">") == 0) return true;
    const std::size_t named = prose.find(tool.name);
    return named != prose.npos && (prose.find('{', named) != prose.npos ||
                                   has(": " + tool.name + "\n") || has("Action: " + tool.name));
  };
  if (has("<function") || has("tool_call>") || has("[TOOL_CALLS]") || has("<|") ||
      (prose.starts_with('{') && !turn.follows_results) ||
      std::ranges::any_of(turn.tools->tools, is_called))
    fail(R"(the answer '{:.60}' looks like a call; expected {{"name", "arguments"}} as JSON)",
         prose);
}

void expect_no_answer_elsewhere(const Json& message, const EvalCase& turn) {
  constexpr std::string_view kRead[] = {
      "role",    "from",   "content", "value", "reasoning", "reasoning_content",
      "refusal", "weight", "name",    "id",    "type"};
  for (const auto& [key, value] : message.as_object()) {
    const std::string text = value.dump();
    const bool is_empty =
        text.size() <= 2 || value.is_null() || value.is_bool() || value.is_number();
    if (!turn.answers.empty() || is_empty || std::ranges::count(kRead, key) != 0) continue;
    const auto has = [&](std::string_view part) { return text.find(part) != text.npos; };
    if (turn.prose.empty() || has("arguments") || has("\"args\"") || has("\"input\"") ||
        has("kwargs"))
      fail(R"(has "{:.60}", which may hold its answer; expected "content" or "tool_calls")", key);
  }
}

// Scoring does not need the reasoning, so a value of another type is no error.
void read_extras(const Json& holder, EvalCase& turn) {
  if (const Json* text = first_given(holder, {"reasoning", "reasoning_content"});
      text != nullptr && text->is_string())
    turn.reasoning = trimmed(text->as_string());
  const Json* weight = holder.given("weight");
  if (weight == nullptr) return;
  const double value = within("weight", [&] { return weight->as_double(); });
  if (value != 0 && value != 1) fail("weight: found {}; expected 0 or 1", value);
  if (value == 0) turn.is_trained = false;
}

}  // namespace needle::labels
