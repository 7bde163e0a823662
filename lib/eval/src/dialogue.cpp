#include <algorithm>

#include "labels.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

namespace needle::labels {
namespace {

enum class Speaker { system, user, assistant, caller, tool };

Speaker speaker_of(const Json& message) {
  using enum Speaker;
  constexpr std::pair<std::string_view, Speaker> kRoles[] = {
      {"system", system},   {"developer", system},     {"user", user},
      {"human", user},      {"assistant", assistant},  {"gpt", assistant},
      {"model", assistant}, {"function_call", caller}, {"tool", tool},
      {"function", tool},   {"observation", tool},     {"ipython", tool}};
  const Json* from = message.given("from");
  const std::string role = (from != nullptr ? *from : message.at("role")).as_string();
  for (const auto& [name, speaker] : kRoles)
    if (name == lower_case(role)) return speaker;
  fail("has the role '{:.60}'; expected system, user, assistant or tool", role);
}

void add_line_to(std::string& text, std::string_view line) {
  if (!text.empty()) text += '\n';
  text += line;
}

std::string type_of_part(const Json& part) {
  const Json* type = part.given("type");
  if (type != nullptr) return type->as_string();
  return part.find("text") != nullptr || part.as_object().empty() ? "text"
                                                                  : part.as_object()[0].key;
}

bool is_text(const Json& part) {
  const std::string type = type_of_part(part);
  return (type == "text" || type == "input_text" || type == "output_text") &&
         part.find("text") != nullptr;
}

std::string id_in(const Json& holder) {
  const Json* id = first_given(holder, {"tool_call_id", "tool_use_id", "toolCallId", "id"});
  return id != nullptr ? id->dump() : "";
}

// The model knows only turns of an input and its answer. So messages in a row from one side are
// joined, and the results of one answer's calls are one list, in the order of the calls.
class DialogueReader {
 public:
  explicit DialogueReader(Dialogue& dialogue) : dialogue_(dialogue), turns_(dialogue.turns) {}

  void read(const Json& message, const std::string& place) {
    const Speaker speaker = within(place, [&] { return speaker_of(message); });
    const bool answers = speaker == Speaker::assistant || speaker == Speaker::caller;
    if (answers && turns_.empty()) starts_with_answer_ = true;
    if (starts_with_answer_) return;
    if (answers) begin_answer();

    const Json* content = first_given(message, {"content", "value"});
    if (content == nullptr && speaker == Speaker::user) fail(R"({}: has no "content")", place);
    if (speaker == Speaker::tool)
      return within(place, [&] { add_result(id_in(message), content); });
    if (content != nullptr && content->is_array() && speaker != Speaker::caller) {
      for (std::size_t i = 0; i < content->as_array().size(); ++i)
        read_part(speaker, content->as_array()[i], fmt::format("{}.content[{}]", place, i));
    } else if (content != nullptr) {
      within(place, [&] {
        add_text(speaker,
                 answers && !content->is_string() ? content->dump() : content->as_string());
      });
    }
    if (!answers) return;
    within(place, [&] {
      for (const Json& call : calls_in(message).value_or(Json::Array())) add_call(call);
      read_extras(message, turns_.back());
      if (speaker == Speaker::caller && turns_.back().answers.empty())
        fail(R"(holds no call; expected {{"name", "arguments"}} as JSON)");
      expect_no_answer_elsewhere(message, turns_.back());
    });
  }

 private:
  void read_part(Speaker speaker, const Json& part, const std::string& place) {
    const std::string type = within(place, [&] { return type_of_part(part); });
    const bool answers = speaker == Speaker::assistant;
    if (is_text(part))
      within(place, [&] { add_text(speaker, part.at("text").as_string()); });
    else if (answers && (type == "tool_use" || type == "tool-call"))
      within(place, [&] { add_call(part); });
    else if (answers && type == "thinking")
      within(place, [&] { add_line_to(turns_.back().reasoning, part.at("thinking").as_string()); });
    else if (speaker == Speaker::user && type == "tool_result")
      within(place, [&] { add_result(id_in(part), part.given("content")); });
    else if (!answers || (type != "refusal" && type != "redacted_thinking"))
      fail("{}.type: found '{:.60}'; expected text, a call or a result", place, type);
  }

  void add_text(Speaker speaker, const std::string& text) {
    if (speaker == Speaker::system) {
      add_line_to(dialogue_.system ? *dialogue_.system : dialogue_.system.emplace(), text);
    } else if (speaker != Speaker::user) {
      for (const Json& call : read_text(text, turns_.back())) add_call(call);
    } else if (trimmed(text).starts_with("<tool_response>")) {
      const Json content = text;
      add_result("", &content);
    } else {
      if (!turns_.empty() && turns_.back().follows_results) turns_.back().has_answers = true;
      if (turns_.empty() || turns_.back().has_answers) begin_turn(false);
      add_line_to(turns_.back().query, text);
    }
  }

  void begin_turn(bool follows_results) {
    check_range("the number of turns", turns_.size() + 1, 1, EvalCase::kMaxTurns);
    turns_.push_back({.has_answers = false, .follows_results = follows_results});
  }

  void begin_answer() {
    if (std::exchange(turns_.back().has_answers, true)) return;
    call_ids_.clear();
    results_.clear();
  }

  void add_call(const Json& call) {
    check_range("the number of calls", call_ids_.size() + 1, 1, EvalCase::kMaxTurns);
    turns_.back().answers.push_back(call_from(call));
    call_ids_.push_back(id_in(call));
    results_.emplace_back();
  }

  void add_result(const std::string& id, const Json* content) {
    if (content == nullptr) return place_result(id, Json());
    const bool has_parts = content->is_array() && !content->as_array().empty() &&
                           std::ranges::all_of(content->as_array(), is_text);
    if (!content->is_string() && !has_parts) return place_result(id, *content);
    std::string text = text_of_content(*content);
    std::vector<std::string> texts = take_tagged(text, "tool_response");
    if (texts.empty()) texts.push_back(text);
    for (const std::string& each : texts) place_result(id, json_in(each).value_or(each));
  }

  // One with no id, or an unknown one, is for the first call that has no result yet.
  void place_result(const std::string& id, Json result) {
    auto place = results_.begin() + (std::ranges::find(call_ids_, id) - call_ids_.begin());
    if (place == results_.end() || *place)
      place = std::ranges::find_if(results_, [](const auto& each) { return !each; });
    if (place == results_.end() || (!turns_.back().has_answers && !turns_.back().follows_results))
      fail("is the result of no call");
    *place = std::move(result);
    if (turns_.back().has_answers) begin_turn(true);
    Json::Array list;
    for (const std::optional<Json>& each : results_)
      if (each) list.push_back(*each);
    turns_.back().query = Json(std::move(list)).dump();
  }

  Dialogue& dialogue_;
  std::vector<EvalCase>& turns_;
  bool starts_with_answer_ = false;
  std::vector<std::string> call_ids_;  // of the last answer
  std::vector<std::optional<Json>> results_;
};

}  // namespace

Dialogue::Dialogue(const Json& messages, std::string_view key) {
  const Json::Array& list =
      within(key, [&]() -> const Json::Array& { return messages.as_array(); });
  DialogueReader reader(*this);
  for (std::size_t i = 0; i < list.size(); ++i) reader.read(list[i], fmt::format("{}[{}]", key, i));
}

std::string text_of_content(const Json& content) {
  if (!content.is_array()) return content.as_string();
  std::string text;
  for (const Json& part : content.as_array()) add_line_to(text, part.at("text").as_string());
  return text;
}

}  // namespace needle::labels
