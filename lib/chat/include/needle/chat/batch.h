#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "needle/chat/conversation.h"

namespace needle {

// Conversations that are answered together, so that each pass over the weights serves them all.
// They join and leave at any step, and each gets the answer that it would get alone.
class Batch {
 public:
  // More than this gains little speed, and each has a cache of its own.
  static constexpr std::size_t kUsualSize = 16;

  using OnReply = std::function<void(Reply reply)>;

  explicit Batch(Engine& engine) : engine_(engine) {}

  // Begins a turn. `on_reply` is called once: from step(), or here for a refusal. A conversation
  // is in a batch once at most.
  void add(std::shared_ptr<Conversation> conversation, Input input, const DecodeOptions& options,
           OnReply on_reply);

  // Gives up a member's turn. No reply comes, and the conversation's history stays as it was.
  void remove(const Conversation& conversation);

  std::size_t size() const { return members_.size(); }

  // Moves every answer on, and delivers those that are finished. The batch is not empty.
  void step();

 private:
  struct Member {
    std::shared_ptr<Conversation> conversation;
    Generation* generation;
    OnReply on_reply;
  };

  Engine& engine_;
  std::list<Member> members_;
  std::vector<Generation*> generations_;
};

}  // namespace needle
