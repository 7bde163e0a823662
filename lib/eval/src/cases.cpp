#include "needle/eval/cases.h"

#include "needle/api/messages.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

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

Json::Array calls_at(const Json& holder, std::string_view key) {
  return read_calls(holder.at(key), key);
}

// OpenAI's older form has one call, under a key of its own.
std::optional<Json> read_older_call(const Json& holder) {
  const Json* call = holder.given("function_call");
  if (call == nullptr) return std::nullopt;
  return within("function_call", [&] { return read_call(unquoted(*call)); });
}

// Scoring does not need it, so a value of another type is no error.
std::string reasoning_in(const Json& holder) {
  for (const char* key : {"reasoning", "reasoning_content"})
    if (const Json* text = holder.find(key); text != nullptr && text->is_string())
      return std::string(trimmed(text->as_string()));
  return "";
}

void read_plain(const Json& line, bool needs_answers, EvalCase& out) {
  out.reasoning = reasoning_in(line);
  out.query = string_at(line, "query");
  if (line.given("system") != nullptr) out.system = string_at(line, "system");
  if (line.given("answers") == nullptr) {
    if (line.given("function_calls") != nullptr) {
      out.answers = calls_at(line, "function_calls");
      return;
    }
    if (std::optional<Json> call = read_older_call(line))
      return out.answers.push_back(std::move(*call));
    out.has_answers = needs_answers;
  }
  if (out.has_answers) out.answers = calls_at(line, "answers");
}

// False unless the messages are a request and its answer. What leads up to the answer is read as
// the server reads it. The answer itself may lack what only a reply to it would need, such as ids.
bool read_exchange(const Json& line, EvalCase& out) {
  api::Fields body(line);
  std::vector<api::Fields> messages = body.objects("messages");
  std::vector<api::Fields> request;
  std::optional<std::size_t> answer;
  bool has_user = false;
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const std::string role = messages[i].text("role");
    if (role == "system" || role == "developer") {
      if (messages[i].find("content") != nullptr) request.push_back(messages[i]);
    } else if (role == "user" && !answer) {
      has_user = true;
      request.push_back(messages[i]);
    } else if (role == "assistant" && has_user && !answer) {
      answer = i;
    } else {
      return false;
    }
  }
  if (!answer) return false;

  api::Messages history = read_messages(body, request);
  if (history.fault) throw Error(*history.fault);
  out.query = std::move(history.input.text);
  if (history.system) out.system = std::move(*history.system);
  within(fmt::format("messages[{}]", *answer), [&] {
    const Json& message = line.at("messages").as_array()[*answer];
    out.reasoning = reasoning_in(message);
    if (message.given("tool_calls") != nullptr) out.answers = calls_at(message, "tool_calls");
    if (out.answers.empty())
      if (std::optional<Json> call = read_older_call(message))
        out.answers.push_back(std::move(*call));
  });
  return true;
}

}  // namespace

void EvalCases::add(const Json& json, std::size_t line) {
  within(fmt::format("line {}", line), [&] {
    EvalCase read{.line = line, .system = system_};
    if (json.given("query") != nullptr || json.given("messages") == nullptr)
      read_plain(json, needs_answers_, read);
    else if (!read_exchange(json, read))
      return skipped_.push_back(line);
    if (const Json* id = json.find("id")) read.id = *id;
    read.tools = tools_of(json);
    cases_.push_back(std::move(read));
  });
}

SharedTools EvalCases::tools_of(const Json& json) {
  const char* key = json.given("tools") != nullptr ? "tools" : "functions";
  const Json* given = json.given(key);
  if (given == nullptr) {
    if (!tools_) fail("has no \"tools\", and the model stores none; name some with --tools");
    return tools_;
  }
  SharedTools& list = lists_[given->dump()];
  if (!list)
    list = std::make_shared<const ToolList>(within(key, [&] {
      ToolList read = read_tool_list(*given);
      if (read.tools.empty()) read.expect_all_readable();
      return read;
    }));
  return list;
}

}  // namespace needle
