#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "needle/chat/conversation.h"
#include "needle/chat/prompt/prompt.h"
#include "needle/model/sequence.h"

namespace needle::chat {

// An input, and the answer that it got.
struct Turn {
  Input input;
  Prompt answer;  // up to the end of its turn
  bool made_call = false;
  std::size_t length = 0;  // in tokens, at most
};

// The inside of a Conversation.
struct History {
  Engine& engine;
  std::shared_ptr<Toolbox> toolbox;  // null for raw text
  std::string system;
  std::deque<Turn> turns;

  // What the model has read, if anything: the prefix, and a sequence that goes on from it. A turn
  // takes the sequence and gives it back at its end, so one that is given up leaves no trace.
  std::shared_ptr<const model::Sequence> prefix;
  std::unique_ptr<model::Sequence> sequence;

  const LanguageModel& model() const { return engine.model(); }
  Catalog& catalog() const {
    return toolbox->catalog(static_cast<int>(model().geometry().generation));
  }

  void add(Input input, Prompt answer, bool made_call) {
    const std::size_t length = turn_prompt(model(), input, false).ids.size() + answer.ids.size();
    turns.push_back({std::move(input), std::move(answer), made_call, length});
  }

  // The input itself, or if it is a tool result, the request that led to it.
  std::string_view last_request(const Input& input) const {
    for (std::size_t i = turns.size(); input.is_tool_result && i-- > 0;)
      if (!turns[i].input.is_tool_result) return turns[i].input.text;
    return input.text;
  }
};

}  // namespace needle::chat
