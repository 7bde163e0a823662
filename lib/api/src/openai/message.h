// What a reply means to a client of either of OpenAI's APIs.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "needle/api/openai.h"
#include "needle/chat/language_model.h"

namespace needle::api {

struct Message {
  Message(const ChatRequest& request, const Reply& reply);

  std::string content;                 // the prose, a formatted object, or the text of a decline
  std::optional<std::string> refusal;  // a decline, when a format was asked for
  Json::Array calls;
  bool is_cut_short;
  Json report;  // what OpenAI's shapes have no place for
};

// An entry for each token that the model wrote, in its reasoning and its calls too.
Json::Array logprobs_of(const Reply& reply, const LanguageModel& model);

std::string new_id(std::string_view prefix);

// Passes a stream's text on without the white space at its two ends, as a Reply has it.
class Trimmer {
 public:
  std::string pass(std::string_view text);

 private:
  bool has_started_ = false;
  std::string held_;
};

}  // namespace needle::api
