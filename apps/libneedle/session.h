#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "needle/formats/bytes.h"
#include "needle/ndl.h"

namespace needle::c_interface {

// What one library holds: a model and a conversation of ndl.h. A method that throws has changed
// nothing that its caller can see.
class Session {
 public:
  // The generation says which pulled model is used when none is loaded.
  explicit Session(int generation) : generation_(generation) {}

  void load(ByteSpan archive);
  bool has_model() const { return model_ != nullptr; }

  // For the next init(). 0 is the default.
  void set_threads(std::size_t threads) { threads_ = threads; }

  // Returns the prefix's length.
  std::size_t init(std::string_view system, std::optional<std::string_view> tools,
                   std::string_view index_path);

  // Writes the envelope and a NUL, and returns the number of new tokens.
  std::size_t complete(const char* input, std::size_t max_new_tokens, std::span<char> out);

  void reset();

  // Returns the dimension. With a null `out`, that is all that it does.
  std::size_t embed(const char* input, float* out, std::size_t capacity);

 private:
  struct Answered {
    std::string input;
    std::size_t max_new_tokens;
    std::string envelope;
    std::size_t new_tokens;
  };

  using ModelHandle = std::unique_ptr<ndl_model, decltype(&ndl_model_free)>;
  using ConversationHandle = std::unique_ptr<ndl_conversation, decltype(&ndl_conversation_free)>;

  // An Error if no model is loaded and none is found.
  ndl_model* model();
  ModelHandle model_with(const std::string& options);
  Answered answer(const char* input, std::size_t max_new_tokens);

  int generation_;
  ModelHandle model_{nullptr, ndl_model_free};
  std::string model_options_ = "{}";
  std::size_t threads_ = 0;
  ConversationHandle conversation_{nullptr, ndl_conversation_free};
  std::optional<Answered> undelivered_;  // for want of room
};

}  // namespace needle::c_interface
