// Replies, in the shapes of OpenAI's chat completions.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "serve/outcome.h"

namespace needle::cli::serve {

class ChatResponse {
 public:
  ChatResponse(std::shared_ptr<const ChatRequest> request, std::string model_name,
               const LanguageModel& model);

  Json whole(const Reply& reply) const;

  // The rest are server-sent events, whose deltas add up to the message of whole(). Calls come
  // last and whole, because only a finished list can be validated.
  std::string text_events(Part part, std::string_view text);
  std::string last_events(const Reply& reply);

 private:
  std::string first_event();  // once, and then nothing
  Json with_choices(Json::Array choices) const;
  Json chunk(Json::Object delta) const;
  Json last_choice(const char* key, Json::Object message, const Reply& reply,
                   Outcome& outcome) const;

  std::shared_ptr<const ChatRequest> request_;
  std::string model_name_;
  const LanguageModel& model_;
  std::string id_;
  std::int64_t created_;
  bool has_begun_ = false;
  Trimmer reasoning_;
  Trimmer prose_;
};

}  // namespace needle::cli::serve
