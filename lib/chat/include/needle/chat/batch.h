#pragma once

#include <cstddef>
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

  using OnReply = Conversation::OnReply;

  explicit Batch(Engine& engine, Priority priority = Priority::throughput)
      : engine_(engine), priority_(priority) {}

  // Begins a turn. `on_reply` is called once: from step(), or here for a refusal. A conversation
  // is in a batch once at most.
  void add(const std::shared_ptr<Conversation>& conversation, Conversation::Input input,
           const DecodeOptions& options, OnReply on_reply);

  // Gives up a member's turn. No reply comes, and the conversation's history stays as it was.
  void remove(const Conversation& conversation) { remove_job(&conversation); }

  // The same for any job. `owner` is an address that tells it from the others.
  void add_job(const void* owner, std::unique_ptr<chat::Job> job);
  void remove_job(const void* owner);
  bool has_job(const void* owner) const;

  std::size_t size() const { return members_.size(); }

  // Moves every answer on, and delivers those that are finished. The batch is not empty.
  void step();

 private:
  struct Member {
    const void* owner;
    std::unique_ptr<chat::Job> job;
    std::shared_ptr<Conversation> conversation;  // so that its address is not used again
    chat::Task* task = nullptr;
  };

  void run_pass();
  void advance(std::list<Member>& members, const Error* failure = nullptr);

  Engine& engine_;
  Priority priority_;
  std::list<Member> members_;
  std::list<Member> stepped_;  // during step(), the members that have yet to be advanced
  std::vector<chat::Task*> tasks_;
};

}  // namespace needle
