#pragma once

#include <functional>
#include <string>

#include "needle/chat/conversation.h"

namespace needle::cli {

// Answers a request and prints the result. `completes` says that it is the last request again, with
// the answer to a question. Returns the reply to it, or an empty one if the turn that the
// conversation now ends with is a tool result's.
using TakeTurn = std::function<Reply(const std::string& request, bool completes)>;

// Holds a conversation on the terminal, until /exit or Ctrl-D. Each line that is not a command
// such as /reset goes to `take_turn`. When a call is withheld with a question, that is asked, and
// a line that answers it is joined to its request. `tools` may be null.
void converse(Conversation& conversation, const Toolbox* tools, const DecodeOptions& options,
              const TakeTurn& take_turn);

}  // namespace needle::cli
