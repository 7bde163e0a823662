#include "prompt/history_builder.h"

#include <utility>

namespace needle::chat {
namespace {

std::optional<Json> json_in(const std::string& text) {
  try {
    return Json::parse(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

void append_line(std::string& text, std::string_view line) {
  if (!text.empty()) text += '\n';
  text += line;
}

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

ChatHistory::Answered& HistoryBuilder::answer() {
  if (answer_) return *answer_;
  end_results();
  return answer_.emplace(ChatHistory::Answered{std::exchange(input_, {}).value_or(Input{})});
}

void HistoryBuilder::add_call(const std::string& id, Fields& function) {
  answer();
  awaited_.emplace(id, Awaited{results_.size(), function.place()});
  results_.emplace_back();

  std::optional<Json> arguments;
  const Json* given = function.find("arguments");
  if (given != nullptr)
    arguments = given->is_string() ? json_in(given->as_string()) : std::optional(*given);
  if (!arguments || !arguments->is_object()) {
    arguments = Json::Object{};
    if (given == nullptr || (given->is_string() && given->as_string().empty()))
      warn(function.place(), "has empty arguments, which were read as {}");
    else
      mend(function.place(), "has arguments that are no whole JSON object, and were read as {}");
  }
  const std::optional<std::string> name = function.optional_text("name");
  if (!name) mend(function.place(), "has no name, which was read as empty");
  calls_.emplace_back(
      Json::Object{{"name", name.value_or("")}, {"arguments", std::move(*arguments)}});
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

ChatHistory HistoryBuilder::finish(const Fields& body, std::string_view key) {
  end_answer();
  has_result_ = has_result_ || !awaited_.empty();  // calls at the very end get null results
  end_results();
  if (!input_)
    body.refuse(key, "has nothing to answer; expected a user or tool message at the end");
  history_.input = std::move(*input_);
  return std::move(history_);
}

}  // namespace needle::chat
