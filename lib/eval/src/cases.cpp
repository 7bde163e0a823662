#include "needle/eval/cases.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "labels.h"
#include "needle/eval/evaluation.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/json_stream.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/schema/rewrite.h"
#include "needle/grammar/validator.h"
#include "table.h"

namespace needle {
namespace {

constexpr std::size_t kMostNamed = 10;

// "a, b and 3 more"
template <typename Item>
std::string first_few(const std::vector<Item>& items) {
  const auto named = std::span(items).first(std::min(items.size(), kMostNamed));
  const std::size_t more = items.size() - named.size();
  return fmt::format("{}{}", fmt::join(named, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

std::optional<std::string> why_impossible(const EvalCase& item) {
  try {
    const std::optional<Violation> violation = validate_calls(item.answers, item.tools->tools);
    return violation ? std::optional(violation->message) : std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

// A table library gives every call the keys of all the others, as nulls.
void remove_padding(EvalCase& item) {
  const auto has_null = [](const Json& call) {
    return std::ranges::any_of(call.at("arguments").as_object(), &Json::is_null,
                               &Json::Member::value);
  };
  if (std::ranges::none_of(item.answers, has_null) || !why_impossible(item)) return;
  for (Json& call : item.answers) schema::remove_nulls(*call.find("arguments"));
}

EvalCase plain_turn(const Json& row, bool needs_answers) {
  const Json& query = row.at("query");
  EvalCase turn{.query = within("query", [&] { return query.as_string(); })};
  const std::optional<Json::Array> calls = labels::calls_in(row);
  if (!calls && needs_answers)
    fail(R"(has no "answers"; expected a list of calls, which is empty to decline)");
  turn.has_answers = calls.has_value();
  for (const Json& call : calls.value_or(Json::Array()))
    turn.answers.push_back(labels::call_from(call));
  return turn;
}

}  // namespace

std::vector<Row> rows_of(std::span<const EvalCase> cases) {
  std::vector<Row> rows;
  for (std::size_t start = 0, end = 1; start < cases.size(); start = end++) {
    while (end < cases.size() && cases[end].previous) ++end;
    rows.push_back(cases.subspan(start, end - start));
  }
  return rows;
}

std::string request_key(std::string_view request) {
  std::string key = case_folded(request);
  std::erase_if(key, [](char c) { return c == ' ' || c == '\t' || c == '\n'; });
  key.erase(key.find_last_not_of(".?!") + 1);
  return key;
}

void LineRemarks::add(const std::string& text, std::size_t line) {
  std::vector<std::size_t>& lines = lines_[text];
  if (lines.empty() || lines.back() != line) lines.push_back(line);
}

std::vector<std::string> LineRemarks::warnings() const {
  std::vector<std::string> all;
  all.reserve(lines_.size());
  for (const auto& [text, lines] : lines_)
    all.push_back(fmt::format("line {}: {}", first_few(lines), text));
  return all;
}

void EvalCases::read(std::string_view text) {
  const auto add_row = [this](const Json& row, std::size_t line) {
    within(fmt::format("line {}", line), [&] { add(row, line); });
  };
  if (trimmed(text).empty()) return;
  if (trimmed(text).starts_with('{') || trimmed(text).starts_with('[')) {
    JsonStream stream(JsonStream::Arrays::split, add_row);
    stream.add_lines(text);
    return stream.finish();
  }
  if (read_table(text, needs_answers_, remarks_, add_row)) return;
  for (std::size_t line = 1, start = 0, end = 0; start < text.size(); start = end + 1, ++line) {
    end = std::min(text.find('\n', start), text.size());
    const std::string_view request = trimmed(text.substr(start, end - start));
    if (request.empty()) continue;
    if (needs_answers_)
      fail(
          "line {}: found '{:.40}'; expected JSON, or a CSV header such as "
          "query,tool_name,tool_arguments",
          line, request);
    add_row(Json::Object{{"query", request}}, line);
  }
}

void EvalCases::add(const Json& row, std::size_t line) {
  std::vector<EvalCase> turns = turns_in(row, line);
  if (turns.empty()) return;
  const SharedTools tools = tools_of(row);
  for (EvalCase& turn : turns) {
    turn.line = line;
    if (const Json* id = row.find("id")) turn.id = *id;
    turn.tools = tools;
    labels::read_extras(row, turn);
    labels::expect_no_call_in_prose(turn);
    remove_padding(turn);
    if (&turn != &turns.front()) turn.previous = std::make_shared<const EvalCase>(cases_.back());
    cases_.push_back(std::move(turn));
  }
}

std::vector<EvalCase> EvalCases::turns_in(const Json& row, std::size_t line) {
  const Json* given = row.given("system");
  std::optional<std::string> system;
  if (given != nullptr) system = within("system", [&] { return labels::text_of_content(*given); });
  const char* key = row.given("messages") != nullptr ? "messages" : "conversations";
  std::vector<EvalCase> turns;
  if (row.given("query") != nullptr || row.given(key) == nullptr) {
    turns.push_back(plain_turn(row, needs_answers_));
  } else {
    labels::Dialogue dialogue(row.at(key), key);
    if (dialogue.system) system = dialogue.system;
    turns = std::move(dialogue.turns);
    if (const std::optional<Json::Array> beside = labels::calls_in(row); beside && !turns.empty()) {
      if (turns.back().has_answers && !beside->empty())
        fail("has an answer in its {}, and calls beside them; expected one of the two", key);
      for (const Json& call : *beside) turns.back().answers.push_back(labels::call_from(call));
      turns.back().has_answers = true;
    }
    const bool ends_unanswered = needs_answers_ && !turns.empty() && !turns.back().has_answers;
    if (ends_unanswered) turns.pop_back();
    if (turns.empty()) {
      ++skipped_;
      remarks_.add("skipped, as it does not start with a request and its answer", line);
    } else if (ends_unanswered) {
      remarks_.add("the last message has no answer, and is left out", line);
    }
  }
  for (EvalCase& turn : turns) {
    turn.system = system.value_or(system_);
    turn.has_own_system = system.has_value();
  }
  return turns;
}

SharedTools EvalCases::tools_of(const Json& row) {
  const char* key = row.given("tools") != nullptr ? "tools" : "functions";
  const Json* given = row.given(key);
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

LabelCheck::LabelCheck(std::span<const EvalCase> cases) {
  std::map<std::tuple<const ToolList*, std::string_view, std::string>, const EvalCase*> first_with;
  std::set<const ToolList*> lists;
  std::set<std::string> uncalled;
  for (const EvalCase& item : cases)
    if (lists.insert(item.tools.get()).second)
      for (const Tool& tool : item.tools->tools) uncalled.insert(tool.name);

  std::vector<std::string> conflicts;
  for (const EvalCase& item : cases) {
    for (const Json& call : item.answers) uncalled.erase(call.at("name").as_string());
    if (const std::optional<std::string> why = why_impossible(item))
      impossible.push_back(
          fmt::format("line {}: the answer does not fit its tools: {}", item.line, *why));
    if (item.previous) continue;
    const EvalCase& first =
        *first_with.try_emplace({item.tools.get(), item.system, request_key(item.query)}, &item)
             .first->second;
    if (!same_calls(first.answers, item.answers))
      conflicts.push_back(fmt::format("{} and {}", first.line, item.line));
  }
  if (!conflicts.empty())
    doubts.push_back(
        fmt::format("lines {}: the same request has two answers", first_few(conflicts)));
  if (!uncalled.empty())
    doubts.push_back("no line calls " + first_few(std::vector(uncalled.begin(), uncalled.end())));
}

}  // namespace needle
