#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/engine.h"
#include "needle/chat/prompt/prompt.h"
#include "needle/chat/reply.h"
#include "needle/chat/toolbox.h"

namespace needle {

// Requests and their answers, after a prefix of system text and tools.
//
//   Engine engine(Archive::open("model.cact"));
//   Conversation conversation(engine, std::make_shared<Toolbox>(parse_tools(json_text)));
//   Reply reply = conversation.ask("turn on the kitchen light");
class Conversation {
 public:
  // With no toolbox, each input is raw text that is continued as it stands, and has no history.
  Conversation(Engine& engine, std::shared_ptr<Toolbox> toolbox, std::string system = {});
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;

  // JSON that follows a call is its result, and anything else a request. A bad request comes back
  // as a refusal, and leaves the conversation as it was.
  Reply ask(std::string_view text, const DecodeOptions& options = {});

  // ask() in three parts, so that Engine::step can take several conversations' generations at once.
  // Where ask() would refuse, begin() throws the Error.
  Input interpret(std::string_view text) const;
  Generation& begin(Input input, const DecodeOptions& options);
  Reply finish();

  // The whole prompt that begin() would use, and how many of its tokens are the prefix.
  struct Preview {
    Prompt prompt;
    std::size_t prefix_length;
    std::vector<std::string> warnings;
  };
  Preview preview(const Input& input, const DecodeOptions& options);

  // Adds a turn that was answered elsewhere, with prose, calls as JSON text, or both.
  void remember(Input input, std::string_view prose, std::string_view calls,
                std::string_view reasoning = {});

  // Takes back the last turn, whose answer never reached whoever asked.
  void forget_last_turn();

  // Computes the prefix for an empty request ahead of time, and returns its length.
  std::size_t warm_up();

  // Forgets every turn. The prefix is not computed again.
  void reset();

 private:
  struct Turn {
    Input input;
    Prompt answer;  // up to the end of its turn
    bool made_call = false;
    std::size_t length = 0;  // in tokens, at most
  };

  struct Plan {
    Preview preview;
    std::shared_ptr<const Offer> offer;  // null for raw text
    std::size_t dropped_turns = 0;
    std::size_t budget = 0;
  };

  // The turn between begin() and finish().
  struct Current {
    Input input;
    Plan plan;
    DecodeOptions options;
    Generation generation;
    Clock::time_point start;
    std::size_t tokens_to_compute;
  };

  Plan plan(const Input& input, const DecodeOptions& options);
  void plan_chat(const Input& input, const DecodeOptions& options, Plan& plan);
  std::size_t turns_to_drop(const Input& input, std::size_t room, std::size_t budget) const;
  std::string_view last_request(const Input& input) const;
  std::size_t seek(std::span<const TokenId> prompt, std::size_t prefix_length);
  void add_turn(Input input, Prompt answer, bool made_call);

  Engine& engine_;
  const LanguageModel& model_;
  std::shared_ptr<Toolbox> toolbox_;
  std::string system_;

  std::deque<Turn> turns_;
  std::shared_ptr<const model::Sequence> prefix_;
  std::optional<model::Sequence> sequence_;
  std::optional<Current> current_;
};

}  // namespace needle
