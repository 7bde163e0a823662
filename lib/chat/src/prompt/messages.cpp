#include "needle/chat/prompt/messages.h"

#include <algorithm>
#include <map>

namespace needle::chat {
namespace {

void append_line(std::string& text, std::string_view line) {
  if (!text.empty()) text += '\n';
  text += line;
}

// A string, or parts that are all text.
std::string content_of(Fields& message) {
  const Json* content = message.find("content");
  if (content == nullptr || !content->is_array()) return message.text("content");
  std::string text;
  for (Fields& part : message.objects("content")) {
    part.allow_only("type", R"("text")");
    append_line(text, part.text("text"));
  }
  return text;
}

Json json_or_text(const std::string& text) {
  try {
    return Json::parse(text);
  } catch (const Error&) {
    return text;
  }
}

// The model knows only turns of an input and its answer. So user messages in a row are one input,
// and so are the results of one answer's calls: a list, in the order of the calls.
class HistoryReader {
 public:
  explicit HistoryReader(Fields& body) : body_(body) {}

  ChatHistory read(std::span<Fields> messages) {
    for (Fields& message : messages) read_message(message);
    expect_all_results();
    if (!input_)
      body_.refuse("messages", "has nothing to answer; expected a user or tool message at the end");
    history_.input = std::move(*input_);
    return std::move(history_);
  }

 private:
  void read_message(Fields& message) {
    const std::string role = message.text("role");
    if (role == "system" || role == "developer") {
      append_line(history_.system ? *history_.system : history_.system.emplace(),
                  content_of(message));
    } else if (role == "user") {
      read_request(message);
    } else if (role == "assistant") {
      read_answer(message);
    } else if (role == "tool") {
      read_result(message);
    } else {
      message.refuse(
          "role",
          fmt::format("found '{:.60}'; expected system, developer, user, assistant or tool", role));
    }
  }

  void read_request(Fields& message) {
    expect_all_results();
    if (input_ && input_->is_tool_result) end_turn({});
    append_line((input_ ? *input_ : input_.emplace()).text, content_of(message));
  }

  void read_answer(Fields& message) {
    expect_all_results();
    for (const char* key : {"function_call", "audio"}) message.allow_only(key, "null");
    ChatHistory::Answered turn{.reasoning =
                                   message.optional_text("reasoning_content").value_or("")};
    if (message.find("content") != nullptr) turn.prose = content_of(message);
    Json::Array calls;
    if (message.find("tool_calls") != nullptr)
      for (Fields& call : message.objects("tool_calls")) calls.push_back(read_call(call));
    // A request that was answered with nothing was declined.
    const bool declined = turn.prose.empty() && !(input_ && input_->is_tool_result);
    if (!calls.empty() || declined) turn.calls = Json(std::move(calls)).dump();
    end_turn(std::move(turn));
  }

  Json read_call(Fields& call) {
    call.allow_only("type", R"("function")");
    awaited_.emplace(call.text("id"), results_.size());
    results_.emplace_back();
    Fields function = call.object("function");
    const auto parse = [](const Json& value) -> Json {
      if (value.is_object()) return value;
      return Json::parse(value.as_string().empty() ? "{}" : value.as_string());
    };
    return Json::Object{{"name", function.text("name")},
                        {"arguments", function.require("arguments", parse)}};
  }

  void read_result(Fields& message) {
    const std::string id = message.text("tool_call_id");
    const auto call = awaited_.lower_bound(id);
    if (call == awaited_.end() || call->first != id)
      message.refuse(
          "tool_call_id",
          fmt::format(
              "found '{:.60}'; expected the id of an unanswered call in the last assistant message",
              id));
    results_[call->second] = json_or_text(content_of(message));
    awaited_.erase(call);
    if (awaited_.empty()) input_ = Input{Json(std::exchange(results_, {})).dump(), true};
  }

  void expect_all_results() const {
    if (!awaited_.empty())
      body_.refuse("messages",
                   fmt::format("call '{:.60}' has no result; expected a tool message for each call",
                               awaited_.begin()->first));
  }

  void end_turn(ChatHistory::Answered turn) {
    turn.input = std::exchange(input_, {}).value_or(Input{});
    history_.turns.push_back(std::move(turn));
  }

  Fields& body_;
  ChatHistory history_;
  std::optional<Input> input_;                       // not yet answered
  std::multimap<std::string, std::size_t> awaited_;  // a call's id, and its place in results_
  Json::Array results_;
};

}  // namespace

ChatHistory read_messages(Fields& body, std::span<Fields> messages) {
  return HistoryReader(body).read(messages);
}

ChatHistory read_history(Fields& body) {
  std::vector<Fields> messages = body.objects("messages");
  ChatHistory history = read_messages(body, messages);
  if (history.input.text.empty()) body.refuse("messages", "the last user message is empty");
  return history;
}

}  // namespace needle::chat
