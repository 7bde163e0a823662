// Replies, in the shapes of OpenAI's Responses API: a list of items, and the events that build it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "serve/outcome.h"

namespace needle::cli::serve {

// Its functions are those of ChatResponse.
class ItemResponse {
 public:
  ItemResponse(std::shared_ptr<const ChatRequest> request, std::string model_name,
               const LanguageModel& model);

  Json whole(const Reply& reply);
  std::string text_events(Part part, std::string_view text);
  std::string last_events(const Reply& reply);

 private:
  // An item with one part of text. The names are the API's.
  struct TextKind {
    const char* part;  // the part's type, and the middle of its events' names
    const char* key;   // of the text
  };
  static constexpr TextKind kReasoning{"reasoning_text", "text"};
  static constexpr TextKind kProse{"output_text", "text"};
  static constexpr TextKind kRefusal{"refusal", "refusal"};

  struct OpenText {
    const TextKind* kind;
    std::string id;
    std::string text;
  };

  void begin();
  void add_text(const TextKind& kind, const std::string& text);
  void end_text(const Json::Array& logprobs = {}, const char* status = "completed");
  void add_call(const Json& call);
  Json finish(const Reply& reply);

  Json response(const char* status) const;
  void emit(const std::string& name, Json::Object fields);
  void emit_item(const char* name, Json item);
  void emit_part(const OpenText& open, const std::string& name, Json::Object fields);
  static Json part_of(const OpenText& open, const Json::Array& logprobs);
  static Json item_of(const OpenText& open, Json::Array parts, const char* status);

  std::shared_ptr<const ChatRequest> request_;
  std::string model_name_;
  const LanguageModel& model_;
  std::string id_;
  std::int64_t created_;
  Trimmer reasoning_;
  Trimmer prose_;

  Json::Array output_;  // the finished items
  std::optional<OpenText> open_;
  std::size_t event_count_ = 0;
  std::string events_;  // not yet returned
};

}  // namespace needle::cli::serve
