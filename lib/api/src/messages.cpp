#include "needle/api/messages.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace needle::api {
namespace {

// The model knows only turns of an input and its answer. So user messages in a row are one input,
// and so are the results of one answer's calls: a list, in the order of the calls.
//
// Clients cut and edit their histories, and would send a faulty one again with every later turn. So
// what does not fit is mended. Each `Fields` here is the message that is being read.
class HistoryBuilder {
 public:
  void add_system(std::string_view text);
  void add_request(const Fields& message, std::string_view text);

  // The answer that is being read, which this begins if there is none.
  Messages::Answered& answer();
  void add_call(const std::string& id, Fields& function);
  void end_answer();

  // A null result has no `text`.
  void add_result(const Fields& message, const std::string& id,
                  const std::optional<std::string>& text);

  // Adds a warning, once for each `what`, which must be a string literal.
  void warn(const std::string& place, std::string_view what);

  // `key` is the body's list, which must have ended with something to answer.
  Messages finish(const Fields& body, std::string_view key);

 private:
  // warn(), for a repair that took a guess. The first is the history's fault.
  void mend(const std::string& place, std::string_view what);
  void end_results();

  struct Awaited {
    std::size_t index;  // in results_
    std::string place;
  };

  Messages history_;
  std::set<std::string_view> warned_;
  std::optional<Input> input_;  // not yet answered
  std::optional<Messages::Answered> answer_;
  Json::Array calls_;                            // of answer_
  std::multimap<std::string, Awaited> awaited_;  // by the call's id
  Json::Array results_;
  bool has_result_ = false;
};

std::optional<Json> json_in(const std::string& text) {
  try {
    return Json::parse(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void append_line(std::string& text, std::string_view line) {
  if (!text.empty()) text += '\n';
  text += line;
}

// The text under `key`: a string, or parts that are all text. A refusal is a part with no text.
std::string text_in(Fields& message, std::string_view key) {
  const Json* content = message.find(key);
  if (content == nullptr || !content->is_array()) return message.text(key);
  std::string text;
  for (Fields& part : message.objects(key)) {
    const std::string type = part.optional_text("type").value_or("text");
    if (type == "text" || type == "input_text" || type == "output_text" || type == "reasoning_text")
      append_line(text, part.text("text"));
    else if (type != "refusal")
      part.refuse("type", fmt::format("found '{:.60}'; the model reads only text", type),
                  "unsupported_value");
  }
  return text;
}

void HistoryBuilder::add_system(std::string_view text) {
  append_line(history_.system ? *history_.system : history_.system.emplace(), text);
}

void HistoryBuilder::add_request(const Fields& message, std::string_view text) {
  end_answer();
  end_results();
  if (input_ && input_->is_tool_result) history_.turns.push_back({*std::exchange(input_, {})});
  if (input_)
    warn(message.place(), "was joined to the user message before it, which has no answer");
  append_line((input_ ? *input_ : input_.emplace()).text, text);
}

Messages::Answered& HistoryBuilder::answer() {
  if (answer_) return *answer_;
  end_results();
  return answer_.emplace(Messages::Answered{std::exchange(input_, {}).value_or(Input{})});
}

void HistoryBuilder::add_call(const std::string& id, Fields& function) {
  answer();
  awaited_.emplace(id, Awaited{results_.size(), function.place()});
  results_.emplace_back();

  Json arguments = Json::Object{};
  const Json* given = function.find("arguments");
  if (given == nullptr || (given->is_string() && given->as_string().empty()))
    warn(function.place(), "has empty arguments, which were read as {}");
  try {
    arguments = read_arguments(given);
  } catch (const Error&) {
    mend(function.place(), "has arguments that are no whole JSON object, and were read as {}");
  }
  const std::optional<std::string> name = function.optional_text("name");
  if (!name) mend(function.place(), "has no name, which was read as empty");
  calls_.emplace_back(
      Json::Object{{"name", name.value_or("")}, {"arguments", std::move(arguments)}});
}

void HistoryBuilder::end_answer() {
  if (!answer_) return;
  // A request that was answered with nothing was declined.
  const bool declined = answer_->prose.empty() && !answer_->input.is_tool_result;
  if (!calls_.empty() || declined) answer_->calls = Json(std::exchange(calls_, {})).dump();
  history_.turns.push_back(std::move(*answer_));
  answer_.reset();
}

void HistoryBuilder::add_result(const Fields& message, const std::string& id,
                                const std::optional<std::string>& text) {
  end_answer();
  if (!text) mend(message.place(), "has no content, and was read as null");
  Json result = text ? json_in(*text).value_or(*text) : Json();
  has_result_ = true;
  if (const auto call = awaited_.lower_bound(id); call != awaited_.end() && call->first == id) {
    results_[call->second.index] = std::move(result);
    awaited_.erase(call);
    return;
  }
  mend(message.place(), "is the result of no call in the answer before it, and was shown as it is");
  if (input_) history_.turns.push_back({*std::exchange(input_, {})});
  results_.push_back(std::move(result));
}

// With no result at all, the model sees the next request straight after its calls.
void HistoryBuilder::end_results() {
  if (!awaited_.empty()) mend(awaited_.begin()->second.place, "is a call that has no result");
  if (std::exchange(has_result_, false)) input_ = Input{Json(std::move(results_)).dump(), true};
  awaited_.clear();
  results_ = {};
}

void HistoryBuilder::warn(const std::string& place, std::string_view what) {
  if (warned_.insert(what).second) history_.warnings.push_back(fmt::format("{} {}", place, what));
}

void HistoryBuilder::mend(const std::string& place, std::string_view what) {
  warn(place, what);
  if (!history_.fault) history_.fault = history_.warnings.back();
}

Messages HistoryBuilder::finish(const Fields& body, std::string_view key) {
  end_answer();
  has_result_ = has_result_ || !awaited_.empty();  // calls at the very end get null results
  end_results();
  if (!input_)
    body.refuse(key, "has nothing to answer; expected a user or tool message at the end");
  history_.input = std::move(*input_);
  return std::move(history_);
}

bool is_content_part(const Json& value) {
  constexpr std::string_view kTypes[] = {"text",        "input_text",  "output_text", "image_url",
                                         "input_image", "input_audio", "input_file"};
  const Json* type = value.find("type");
  return type != nullptr && type->is_string() && std::ranges::count(kTypes, type->as_string()) != 0;
}

// Some clients send a tool's result as JSON, and not as its text.
std::optional<std::string> result_in(Fields& message, std::string_view key) {
  const Json* result = message.find(key);
  if (result == nullptr) return std::nullopt;
  const bool has_parts = result->is_array() && !result->as_array().empty() &&
                         std::ranges::all_of(result->as_array(), is_content_part);
  return result->is_string() || has_parts ? text_in(message, key) : result->dump();
}

void read_answer(HistoryBuilder& builder, Fields& message) {
  for (const char* key : {"function_call", "audio"}) message.allow_only(key, "null");
  Messages::Answered& answer = builder.answer();
  if (const auto reasoning = message.optional_text("reasoning_content"))
    answer.reasoning = *reasoning;
  if (message.find("content") != nullptr) append_line(answer.prose, text_in(message, "content"));
  if (message.find("tool_calls") == nullptr) return;
  for (Fields& call : message.objects("tool_calls")) {
    call.allow_only("type", R"("function")");
    Fields function = call.object("function");
    builder.add_call(call.optional_text("id").value_or(""), function);
  }
}

void read_message(HistoryBuilder& builder, Fields& message) {
  const std::string role = message.text("role");
  if (role == "system" || role == "developer")
    builder.add_system(message.find("content") != nullptr ? text_in(message, "content") : "");
  else if (role == "user")
    builder.add_request(message, text_in(message, "content"));
  else if (role == "assistant")
    read_answer(builder, message);
  else if (role == "tool")
    builder.add_result(message, message.optional_text("tool_call_id").value_or(""),
                       result_in(message, "content"));
  else
    message.refuse(
        "role",
        fmt::format("found '{:.60}'; expected system, developer, user, assistant or tool", role));
}

// An answer is several items in a row: its reasoning, its message and each of its calls.
void read_item(HistoryBuilder& builder, Fields& item) {
  const std::string type = item.optional_text("type").value_or("message");
  const auto call_id = [&] { return item.optional_text("call_id").value_or(""); };
  if (type == "message") {
    read_message(builder, item);
  } else if (type == "function_call") {
    builder.add_call(call_id(), item);
  } else if (type == "function_call_output") {
    builder.add_result(item, call_id(), result_in(item, "output"));
  } else if (type == "reasoning") {
    if (item.find("content") != nullptr) builder.answer().reasoning = text_in(item, "content");
  } else if (type == "item_reference") {
    builder.warn(item.place(),
                 "refers to a stored item, and was left out; this server stores nothing");
  } else {
    builder.warn(item.place(), "is of a type that the model cannot be shown, and was left out");
  }
}

Messages with_request(Messages history, const Fields& body, std::string_view key) {
  if (history.input.text.empty()) body.refuse(key, "the last user message is empty");
  return history;
}

}  // namespace

Messages read_messages(Fields& body, std::span<Fields> messages) {
  HistoryBuilder builder;
  for (Fields& message : messages) {
    read_message(builder, message);
    builder.end_answer();
  }
  return builder.finish(body, "messages");
}

Messages read_history(Fields& body) {
  std::vector<Fields> messages = body.objects("messages");
  return with_request(read_messages(body, messages), body, "messages");
}

Messages read_input_items(Fields& body) {
  HistoryBuilder builder;
  if (const auto instructions = body.optional_text("instructions"))
    builder.add_system(*instructions);
  if (const Json* input = body.find("input"); input != nullptr && input->is_string())
    builder.add_request(body, input->as_string());
  else
    for (Fields& item : body.objects("input")) read_item(builder, item);
  return with_request(builder.finish(body, "input"), body, "input");
}

void Messages::append_to(Conversation& conversation) const {
  for (const Answered& turn : turns)
    conversation.append_turn(turn.input, turn.prose, turn.calls, turn.reasoning);
}

}  // namespace needle::api
