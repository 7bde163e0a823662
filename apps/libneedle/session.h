#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "needle/chat/conversation.h"

namespace needle::c_interface {

// What one library holds. A method that throws has changed nothing that its caller can see.
class Session {
 public:
  // The generation says which pulled model is used when none is loaded.
  explicit Session(int generation) : generation_(generation) {}

  void load(ByteSpan archive);

  // Returns the prefix's length.
  std::size_t init(std::string system, std::optional<std::string_view> tools,
                   std::string_view index_path);

  // Writes the envelope and a NUL, and returns the number of new tokens.
  std::size_t complete(std::string_view input, std::size_t max_new_tokens, std::span<char> out);

  void reset();

  // An Error if no model is loaded and none is found.
  Engine& engine();

 private:
  struct Answered {
    std::string input;
    std::size_t max_new_tokens;
    std::string envelope;
    std::size_t new_tokens;
    bool is_in_history;
  };

  int generation_;
  Guard guard_ = Guard::on;
  std::shared_ptr<const LanguageModel> model_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Conversation> conversation_;
  std::optional<Answered> undelivered_;  // for want of room
};

}  // namespace needle::c_interface
