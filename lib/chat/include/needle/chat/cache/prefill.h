#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "needle/chat/cache/disk_cache.h"
#include "needle/chat/executor.h"

namespace needle::chat {

// A value that comes from reading some tokens, such as a prefix's state or a text's embedding. It
// is a task until the value is there.
template <typename Value>
class Prefill final : public Task {
 public:
  using Extract = std::function<Value(model::Sequence&& sequence)>;

  // For a value that is at hand.
  explicit Prefill(Value value) : value_(std::move(value)) {}

  Prefill(model::Sequence sequence, std::vector<TokenId> tokens, Extract extract)
      : sequence_(std::make_unique<model::Sequence>(std::move(sequence))),
        tokens_(std::move(tokens)),
        extract_(std::move(extract)) {}

  // Once the task is finished.
  const Value& value() const { return value_; }
  std::size_t tokens_computed() const { return tokens_.size(); }

  model::Sequence& sequence() override { return *sequence_; }
  std::span<const TokenId> unread() const override {
    return sequence_ ? std::span(tokens_).subspan(sequence_->length()) : std::span<const TokenId>();
  }
  void finish() override {
    value_ = extract_(std::move(*sequence_));
    sequence_.reset();
  }

 private:
  std::unique_ptr<model::Sequence> sequence_;
  std::vector<TokenId> tokens_;
  Extract extract_;
  Value value_{};
};

// The prefills that are under way, so that jobs which want the same value share one. A prefill ends
// with the last job that wants it.
template <typename Value>
class SharedPrefills {
 public:
  template <typename Start>
  std::shared_ptr<Prefill<Value>> join_or(const Digest& key, Start start) {
    std::erase_if(under_way_, [](const auto& entry) { return entry.second.expired(); });
    if (const auto found = under_way_.find(key); found != under_way_.end())
      return found->second.lock();
    std::shared_ptr<Prefill<Value>> started = start();
    under_way_.emplace(key, started);
    return started;
  }

 private:
  std::map<Digest, std::weak_ptr<Prefill<Value>>> under_way_;
};

// A job of one task, which outlives it.
class Await final : public Job {
 public:
  explicit Await(Task& task) : task_(task) {}
  Task* next_task() override { return task_.is_finished() ? nullptr : &task_; }

 private:
  Task& task_;
};

}  // namespace needle::chat
