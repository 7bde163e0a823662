#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "needle/chat/prompt/messages.h"

namespace needle::chat {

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
  ChatHistory::Answered& answer();
  void add_call(const std::string& id, Fields& function);
  void end_answer();

  // A null result has no `text`.
  void add_result(const Fields& message, const std::string& id,
                  const std::optional<std::string>& text);

  // Adds a warning, once for each `what`, which must be a string literal.
  void warn(const std::string& place, std::string_view what);

  // `key` is the body's list, which must have ended with something to answer.
  ChatHistory finish(const Fields& body, std::string_view key);

 private:
  // warn(), for a repair that took a guess. The first is the history's fault.
  void mend(const std::string& place, std::string_view what);
  void end_results();

  struct Awaited {
    std::size_t index;  // in results_
    std::string place;
  };

  ChatHistory history_;
  std::set<std::string_view> warned_;
  std::optional<Input> input_;  // not yet answered
  std::optional<ChatHistory::Answered> answer_;
  Json::Array calls_;                            // of answer_
  std::multimap<std::string, Awaited> awaited_;  // by the call's id
  Json::Array results_;
  bool has_result_ = false;
};

// The text under `key`: a string, or parts that are all text. A refusal is a part with no text.
std::string text_in(Fields& message, std::string_view key);

void append_line(std::string& text, std::string_view line);

}  // namespace needle::chat
