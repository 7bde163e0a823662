// What an engine has computed, and may need again.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "disk_cache.h"
#include "needle/chat/language_model.h"
#include "needle/chat/prompt.h"
#include "needle/tools/lru_cache.h"
#include "task.h"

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
      if (std::shared_ptr<Prefill<Value>> joined = found->second.lock()) return joined;
    std::shared_ptr<Prefill<Value>> started = start();
    under_way_[key] = started;
    return started;
  }

 private:
  std::map<Digest, std::weak_ptr<Prefill<Value>>> under_way_;
};

// The model's state after the system text and the tools, which many requests share.
class PrefixCache {
 public:
  using State = std::shared_ptr<const model::Sequence>;

  // All three outlive this.
  PrefixCache(const Model& model, const EngineOptions& options, ModelDiskCache& disk);

  // It is finished already if the state is in memory or on disk.
  std::shared_ptr<Prefill<State>> get(std::span<const TokenId> tokens);

  bool is_in_memory(std::span<const TokenId> tokens);

  // An empty sequence, for a conversation whose prefix has this many tokens.
  model::Sequence new_sequence(std::size_t prefix_length) const;

 private:
  State keep(const Digest& key, model::Sequence&& sequence);

  const Model& model_;
  const EngineOptions& options_;
  ModelDiskCache& disk_;
  LruCache<Digest, State> states_;
  SharedPrefills<State> prefills_;
};

using Embedding = Prefill<std::vector<float>>;

// Starts the tasks that embed texts, as Engine::embed describes, and keeps the vectors of tools.
class Embedder {
 public:
  // All three outlive this.
  Embedder(const LanguageModel& model, const EngineOptions& options, ModelDiskCache& disk);

  std::size_t size() const;

  std::shared_ptr<Embedding> embed(std::vector<TokenId> tokens) const {
    return start(std::move(tokens), {});
  }

  // For a text that will come again. It is finished already if the vector is in memory or on disk.
  std::shared_ptr<Embedding> embed_and_keep(std::string_view text);

 private:
  using OnDone = std::function<void(const std::vector<float>& vector)>;

  const Head& head() const;
  std::shared_ptr<Embedding> start(std::vector<TokenId> tokens, OnDone on_done) const;

  const LanguageModel& model_;
  model::Window window_;
  std::string disk_kind_;
  ModelDiskCache& disk_;
  LruCache<Digest, std::vector<float>> vectors_;
  SharedPrefills<std::vector<float>> prefills_;
};

// An engine lends these to each job that it advances.
struct Caches {
  Caches(const LanguageModel& model, const EngineOptions& options)
      : disk(model.model(), options),
        prefixes(model.model(), options, disk),
        embedder(model, options, disk) {}

  ModelDiskCache disk;
  PrefixCache prefixes;
  Embedder embedder;
};

}  // namespace needle::chat
