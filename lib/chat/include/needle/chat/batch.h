#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <utility>

#include "needle/chat/conversation.h"

namespace needle {

// Conversations that are answered together, so that each pass over the weights serves them all.
// They join and leave at any step, and each gets the answer that it would get alone.
class Batch {
 public:
  using OnReply = Conversation::OnReply;

  // The engine outlives this.
  explicit Batch(Engine& engine) : engine_(engine) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() {
    for (const auto& [conversation, job] : members_) engine_.cancel(*job);
  }

  // Begins a turn. `on_reply` is called once, from step(). A conversation is in a batch once at
  // most.
  void add(const std::shared_ptr<Conversation>& conversation, Conversation::Input input,
           const DecodeOptions& options, OnReply on_reply) {
    const auto leave = [this, conversation, on_reply = std::move(on_reply)](Reply reply) {
      members_.erase(conversation.get());
      on_reply(std::move(reply));
    };
    std::shared_ptr<Job> job = conversation->start(std::move(input), options, leave);
    job->on_failure = [this, conversation](const std::exception_ptr& failure) {
      members_.erase(conversation.get());
      std::rethrow_exception(failure);
    };
    engine_.submit(members_[conversation.get()] = std::move(job));
  }

  // Gives up a member's turn. No reply comes, and the conversation's history stays as it was.
  void remove(const Conversation& conversation) {
    if (const auto member = members_.extract(&conversation)) engine_.cancel(*member.mapped());
  }

  std::size_t size() const { return members_.size(); }
  // Whether another member would only have to wait.
  bool is_full() const { return size() >= Engine::kUsualJobs; }

  // Moves every answer on, and delivers those that are finished.
  void step() { engine_.step(); }

 private:
  Engine& engine_;
  std::map<const Conversation*, std::shared_ptr<Job>> members_;
};

}  // namespace needle
