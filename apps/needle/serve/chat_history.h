// OpenAI's list of messages, as the turns of a conversation.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fields.h"
#include "needle/chat/prompt.h"

namespace needle::cli::serve {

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

// Reads the body's "messages".
ChatHistory read_history(Fields& body);

}  // namespace needle::cli::serve
