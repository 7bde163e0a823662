#pragma once

#include <functional>
#include <string>

#include "needle/chat/conversation.h"

namespace needle::cli {

// Holds a conversation on the terminal, until /exit or Ctrl-D. Each line that is not a command
// such as /reset goes to `take_turn`. `tools` may be null.
void converse(Conversation& conversation, const Toolbox* tools,
              const std::function<void(const std::string& line)>& take_turn);

}  // namespace needle::cli
