// OpenAI's list of messages, as the turns of a conversation.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "needle/chat/prompt/fields.h"
#include "needle/chat/prompt/prompt.h"

namespace needle::chat {

struct ChatHistory {
  struct Answered {
    Input input;
    std::string prose;
    std::string calls;  // as JSON text
    std::string reasoning;
  };

  std::optional<std::string> system;
  std::vector<Answered> turns;
  Input input;  // the one to answer
};

// Reads `messages`, which are among the body's. They must end with something to answer.
ChatHistory read_messages(Fields& body, std::span<Fields> messages);

// Reads all the body's "messages". The one to answer may not be empty.
ChatHistory read_history(Fields& body);

}  // namespace needle::chat
