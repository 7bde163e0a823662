#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "needle/chat/engine.h"
#include "needle/model/forward.h"

namespace needle::chat {

// Tokens that a sequence has yet to read.
class Task {
 public:
  virtual ~Task() = default;

  virtual model::Sequence& sequence() = 0;
  virtual std::span<const TokenId> unread() const = 0;
  bool is_finished() const { return unread().empty(); }

  // The position of the prompt's last token, whose logits choose the first of the answer. A task
  // with no answer has none.
  virtual std::size_t last_of_prompt() const { return SIZE_MAX; }

  // Whether the logits after the token at `position` must be given to observe(), in order.
  virtual bool wants_logits_after(std::size_t /*position*/) const { return false; }
  virtual void observe(std::span<float> /*logits*/) {}

  // Called after the pass that read its last token.
  virtual void finish() {}
};

// Divides the rows of a forward pass among tasks.
class Pass {
 public:
  // The model must outlive this.
  Pass(const Model& model, PassOptions options) : pass_(model, options) {}

  std::size_t threads() const { return pass_.threads(); }

  // Reads what the tasks have yet to read, as far as it has rows. They are distinct and unfinished,
  // and the oldest comes first. It is an Error if the model's file has changed.
  void run(std::span<Task* const> tasks, Priority priority);

 private:
  void share_for_throughput(std::span<Task* const> tasks);
  void share_for_latency(std::span<Task* const> tasks);

  model::ForwardPass pass_;

  // Scratch.
  std::vector<std::size_t> shares_;  // rows, by task
  std::vector<model::ForwardPass::Segment> segments_;
  std::vector<std::size_t> logit_rows_;
  std::vector<Task*> observers_;  // of each of those rows
};

}  // namespace needle::chat
