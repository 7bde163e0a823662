#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "caches.h"

namespace needle::chat {

// An input, and the answer that it got.
struct Turn {
  Input input;
  Prompt answer;           // up to the end of its turn
  Json::Array calls;       // that were delivered, under the caller's names
  std::size_t length = 0;  // in tokens, at most
};

// The inside of a Conversation.
struct History {
  Engine& engine;
  std::shared_ptr<const Toolbox> toolbox;  // null for raw text
  std::string system;
  std::deque<Turn> turns;
  bool last_turn_failed = false;  // so it is not among them

  // What the model has read, if anything: the prefix, and a sequence that goes on from it. A turn
  // takes the sequence and gives it back at its end, so one that is given up leaves no trace.
  std::shared_ptr<const model::Sequence> prefix;
  std::unique_ptr<model::Sequence> sequence;

  const LanguageModel& model() const { return engine.model(); }

  void add(Input input, Prompt answer, Json::Array calls) {
    const std::size_t length = turn_prompt(model(), input, false).ids.size() + answer.ids.size();
    turns.push_back({std::move(input), std::move(answer), std::move(calls), length});
    last_turn_failed = false;
  }

  // For a tool result, the turns from the request that led to it. For a request, none.
  std::vector<const Turn*> turns_of_request(const Input& input) const {
    std::vector<const Turn*> found;
    for (bool is_result = input.is_tool_result; is_result && found.size() < turns.size();)
      is_result = found.emplace_back(&turns[turns.size() - 1 - found.size()])->input.is_tool_result;
    return {found.rbegin(), found.rend()};
  }

  // The input itself, or if it is a tool result, the request that led to it.
  std::string_view last_request(const Input& input) const {
    for (std::size_t i = turns.size(); input.is_tool_result && i-- > 0;)
      if (!turns[i].input.is_tool_result) return turns[i].input.text;
    return input.text;
  }
};

// The prompt for one turn, fitted to the model's positions.
struct Plan {
  Prompt prompt;
  std::size_t prefix_length = 0;
  std::vector<std::size_t> request_starts;  // the position of each turn that is not a tool result
  std::shared_ptr<const Offer> offer;       // null for raw text
  std::optional<Now> now;
  std::size_t dropped_turns = 0;
  std::size_t budget = 0;  // of new tokens
  std::vector<std::string> warnings;
};

// Chooses the tools and the turns that a prompt shows, and gets the state after its prefix. A turn
// that cannot fit is an Error of the kind context_overflow.
class Planner {
 public:
  // All three outlive this. It does all that needs no model, and keeps any Error for next_task().
  Planner(History& history, const Input& input, const DecodeOptions& options);

  // As for a Job.
  std::size_t length(Caches& caches) const;
  // The tasks that embed the request and the tools, if those rank them. Null once there is a plan.
  Task* next_task(Caches& caches);
  // After those. Null once the history has the state after the plan's prefix.
  Task* read_prefix(Caches& caches);
  std::size_t tokens_computed() const { return tokens_computed_; }

  Plan& plan() { return plan_; }

 private:
  void measure();
  Task* next_embedding(Caches& caches);
  ToolRoom room() const;
  std::span<const TokenId> prefix() const {
    return std::span(plan_.prompt.ids).first(plan_.prefix_length);
  }
  void lay_out();
  std::size_t turns_to_drop(std::size_t positions_left) const;

  History& history_;
  const Input& input_;
  const DecodeOptions& options_;

  std::exception_ptr failure_;
  std::optional<std::string> dated_system_;  // for a prompt that offers a tool which takes a date
  std::size_t input_length_ = 0;
  std::size_t positions_for_tools_ = 0;
  Toolbox::Places triggered_;
  std::vector<TokenId> request_to_embed_;  // empty unless embeddings have yet to rank the tools
  std::shared_ptr<Embedding> request_embedding_;
  std::shared_ptr<Embedding> tool_embedding_;  // of the next tool to be scored
  std::vector<double> scores_;
  Plan plan_;
  std::shared_ptr<Prefill<PrefixCache::State>> prefill_;
  std::size_t tokens_computed_ = 0;
};

// In turn_job.cpp.
std::shared_ptr<Job> start_turn(std::shared_ptr<History> history, Input input,
                                DecodeOptions options, Conversation::OnReply on_reply);

}  // namespace needle::chat
