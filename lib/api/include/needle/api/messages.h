// A conversation as OpenAI's clients send it, read as the turns that a model knows.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "needle/api/fields.h"
#include "needle/chat/conversation.h"

namespace needle::api {

using Input = Conversation::Input;

struct Messages {
  struct Answered {
    Input input;
    std::string prose;
    std::string calls;  // as JSON text
    std::string reasoning;
  };

  std::optional<std::string> system;
  std::vector<Answered> turns;
  Input input;  // the one to answer

  // What was mended or left out. Each kind is told of once, with the place where it first came.
  std::vector<std::string> warnings;
  // The first of those that took a guess, such as the arguments of a call that was cut off.
  std::optional<std::string> fault;

  void append_to(Conversation& conversation) const;  // the turns
};

// Reads `messages`, which are among the body's. They must end with something to answer.
Messages read_messages(Fields& body, std::span<Fields> messages);

// Reads all the body's "messages". The one to answer may not be empty.
Messages read_history(Fields& body);

// The same for the "instructions" and "input" of the Responses API.
Messages read_input_items(Fields& body);

}  // namespace needle::api
