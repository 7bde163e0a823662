#pragma once

#include <memory>
#include <string>
#include <vector>

#include "needle/chat/cache/embedder.h"
#include "tools/catalog.h"
#include "turn/history.h"

namespace needle::chat {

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

// Chooses the tools and the turns that a prompt shows. It is a job because choosing among many
// tools takes their embeddings. A turn that cannot fit is a ContextOverflow.
class Planner final : public Job {
 public:
  // All three outlive this.
  Planner(const History& history, const Input& input, const DecodeOptions& options)
      : history_(history), input_(input), options_(options) {}

  Task* next_task() override;

  // Once the job is done.
  Plan& plan() { return plan_; }

 private:
  void measure();
  Task* next_embedding();
  void lay_out();
  std::size_t turns_to_drop(std::size_t positions_left) const;

  const History& history_;
  const Input& input_;
  const DecodeOptions& options_;

  enum class Stage { measuring, embedding, laying_out, done };
  Stage stage_ = Stage::measuring;
  std::optional<std::string> dated_system_;  // for a prompt that offers a tool which takes a date
  std::size_t input_length_ = 0;
  ToolBudget tool_budget_{};
  std::shared_ptr<Embedding> request_embedding_;
  std::shared_ptr<Embedding> tool_embedding_;  // of the next tool to be scored
  std::vector<double> scores_;
  Plan plan_;
};

}  // namespace needle::chat
