// The answer in a line, however its library writes one. A call in a form that is not known must be
// an Error: read as no call, it would teach a model to decline.
#pragma once

#include <optional>

#include "needle/eval/cases.h"

namespace needle::labels {

// The first of these keys that has a value, or null.
const Json* first_given(const Json& object, std::initializer_list<std::string_view> keys);

std::optional<Json> json_in(std::string_view text);

// What stands between <tag> and </tag>, each time. It is taken out of `text`.
std::vector<std::string> take_tagged(std::string& text, std::string_view tag);

// {"name", "arguments"}, from any library's names for those.
Json call_from(const Json& call);

// Those under "answers", "tool_calls" and the like, as they were written. Empty if it has no such
// key.
std::optional<Json::Array> calls_in(const Json& holder);

// The text of an answer, which may hold reasoning and calls. The calls are returned as they were
// written, and the rest is added to the turn.
Json::Array read_text(std::string text, EvalCase& turn);

// An Error if the turn has no call, and its prose looks like one.
void expect_no_call_in_prose(const EvalCase& turn);

// An Error if the turn has no call, and a key of the message that was not read may hold one.
void expect_no_answer_elsewhere(const Json& message, const EvalCase& turn);

// Adds the "reasoning" and the "weight" of a line or a message.
void read_extras(const Json& holder, EvalCase& turn);

// A conversation, as OpenAI, Anthropic or ShareGPT has it.
struct Dialogue {
  Dialogue(const Json& messages, std::string_view key);

  std::optional<std::string> system;
  std::vector<EvalCase> turns;  // the last may have no answers. None, if an answer comes first
};

// A string, or parts that are all text.
std::string text_of_content(const Json& content);

}  // namespace needle::labels
