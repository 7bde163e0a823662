#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "needle/chat/tools/tool_style.h"
#include "needle/grammar/grammar.h"

namespace needle::chat {

// The tools that one prompt shows, in their declared order, and the grammar of calls to them.
struct Offer {
  std::vector<Tool> tools;       // as the caller wrote them
  std::vector<ShownTool> shown;  // the same, as the model knows them
  std::string text;              // the list in the prompt
  Grammar grammar;
  std::vector<std::string> triggered;  // the caller's names for the tools whose trigger matched
  std::optional<Grammar> triggered_grammar;  // if there are any: one call or more, to only those

  bool takes_date() const { return std::ranges::any_of(shown, &ShownTool::takes_date); }

  // A list of calls, from the model's names to the caller's, and the other way. What is not a call
  // to one of the tools stays as it is.
  void restore(Json& calls) const;
  void show(Json& calls) const;
};

}  // namespace needle::chat
