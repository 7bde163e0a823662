// Replies, in the shapes of OpenAI's chat completions.
#pragma once

#include <cstdint>
#include <string>

#include "serve/chat_request.h"

namespace needle::cli::serve {

// An HttpError for a reply that has no such shape. Running out of tokens has one.
void expect_answer(const Reply& reply);

class ChatResponse {
 public:
  ChatResponse(std::shared_ptr<const ChatRequest> request, std::string model);

  Json whole(const Reply& reply) const;

  // The rest are server-sent events, whose deltas add up to the message of whole(). Calls come
  // last and whole, because only a finished list can be validated.
  std::string text_events(Part part, std::string_view text);
  std::string last_events(const Reply& reply);

 private:
  // Passes text on without the white space at its two ends, as a Reply has it.
  class Trimmer {
   public:
    std::string pass(std::string_view text);

   private:
    bool has_started_ = false;
    std::string held_;
  };

  struct Outcome {
    std::string content;
    Json::Array tool_calls;
    const char* finish_reason;
    Json report;  // what OpenAI's shapes have no place for
  };

  std::string first_event();  // once, and then nothing
  Outcome outcome(const Reply& reply) const;
  Json with_choices(Json::Array choices) const;
  Json chunk(Json::Object delta, Json finish_reason = {}) const;

  std::shared_ptr<const ChatRequest> request_;
  std::string model_;
  std::string id_;
  std::int64_t created_;
  bool has_begun_ = false;
  Trimmer reasoning_;
  Trimmer prose_;
};

}  // namespace needle::cli::serve
