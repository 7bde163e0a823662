#pragma once

#include <memory>
#include <span>

#include "needle/chat/cache/lru_cache.h"
#include "needle/chat/cache/model_cache.h"
#include "needle/chat/cache/prefill.h"
#include "needle/chat/engine.h"

namespace needle::chat {

// The model's state after the system text and the tools, which many requests share.
class PrefixCache {
 public:
  using State = std::shared_ptr<const model::Sequence>;

  // All three outlive this.
  PrefixCache(const Model& model, const EngineOptions& options, ModelDiskCache& disk);

  // It is finished already if the state is in memory or on disk.
  std::shared_ptr<Prefill<State>> get(std::span<const TokenId> tokens);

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

}  // namespace needle::chat
