#include "needle/eval/cases.h"

#include "needle/formats/error.h"
#include "needle/formats/trim.h"

namespace needle {
namespace {

std::string string_at(const Json& object, std::string_view key) {
  const Json& value = object.at(key);
  return within(key, [&] { return value.as_string(); });
}

// Arguments and answers are often JSON inside a string.
Json unquoted(const Json& value) {
  return value.is_string() ? Json::parse(value.as_string()) : value;
}

Json read_call(const Json& call) {
  const Json* wrapped = call.given("function");
  const Json& function = wrapped != nullptr ? *wrapped : call;
  const Json* written = function.given("arguments");
  const bool has_none =
      written == nullptr || (written->is_string() && trimmed(written->as_string()).empty());
  Json::Object arguments;
  if (!has_none) within("arguments", [&] { arguments = unquoted(*written).as_object(); });
  return Json::Object{{"name", string_at(function, "name")}, {"arguments", std::move(arguments)}};
}

Json::Array read_calls(const Json& holder, std::string_view key) {
  const Json& written = holder.at(key);
  Json::Array calls = within(key, [&] { return unquoted(written).as_array(); });
  for (std::size_t i = 0; i < calls.size(); ++i)
    calls[i] = within(fmt::format("{}[{}]", key, i), [&] { return read_call(calls[i]); });
  return calls;
}

void read_plain(const Json& line, EvalCase& out) {
  out.query = string_at(line, "query");
  if (line.given("system") != nullptr) out.system = string_at(line, "system");
  const bool is_envelope =
      line.find("answers") == nullptr && line.find("function_calls") != nullptr;
  out.answers = read_calls(line, is_envelope ? "function_calls" : "answers");
}

// False unless the messages are a request and its answer. The first system message counts.
bool read_chat(const Json::Array& messages, EvalCase& out) {
  std::vector<const Json*> turns;
  const Json* system = nullptr;
  for (const Json& message : messages) {
    if (string_at(message, "role") != "system")
      turns.push_back(&message);
    else if (system == nullptr)
      system = &message;
  }
  if (turns.size() != 2 || string_at(*turns[0], "role") != "user" ||
      string_at(*turns[1], "role") != "assistant")
    return false;
  if (system != nullptr && system->given("content") != nullptr)
    out.system = string_at(*system, "content");
  out.query = string_at(*turns[0], "content");
  if (turns[1]->given("tool_calls") != nullptr) out.answers = read_calls(*turns[1], "tool_calls");
  return true;
}

}  // namespace

void EvalCases::add(std::string_view text, std::size_t line) {
  const Json json = Json::parse(text, line);
  within(fmt::format("line {}", line), [&] {
    EvalCase read{.line = line, .system = system_};
    const Json* messages = json.find("query") == nullptr ? json.find("messages") : nullptr;
    if (messages == nullptr)
      read_plain(json, read);
    else if (!within("messages", [&] { return read_chat(messages->as_array(), read); }))
      return skipped_.push_back(line);
    if (const Json* id = json.find("id")) read.id = *id;
    read.tools = tools_of(json.given("tools"));
    cases_.push_back(std::move(read));
  });
}

SharedTools EvalCases::tools_of(const Json* given) {
  if (given == nullptr) {
    if (!tools_) fail("has no \"tools\", and the model stores none; name some with --tools");
    return tools_;
  }
  SharedTools& list = lists_[given->dump()];
  if (!list)
    list = std::make_shared<const std::vector<Tool>>(
        within("tools", [&] { return parse_tools(*given); }));
  return list;
}

}  // namespace needle
