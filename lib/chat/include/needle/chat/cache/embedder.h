#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/cache/lru_cache.h"
#include "needle/chat/cache/model_cache.h"
#include "needle/chat/cache/prefill.h"
#include "needle/chat/engine.h"
#include "needle/chat/language_model.h"

namespace needle::chat {

using Embedding = Prefill<std::vector<float>>;

// Starts the tasks that embed texts, as Engine::embed describes, and keeps the vectors of tools.
class Embedder {
 public:
  // All three outlive this.
  Embedder(const LanguageModel& model, const EngineOptions& options, ModelDiskCache& disk);

  std::size_t size() const;

  std::shared_ptr<Embedding> embed(std::string_view text) const { return start(text, {}); }

  // For a text that will come again. It is finished already if the vector is in memory or on disk.
  std::shared_ptr<Embedding> embed_and_keep(std::string_view text);

 private:
  using OnDone = std::function<void(const std::vector<float>& vector)>;

  const Head& head() const;
  std::shared_ptr<Embedding> start(std::string_view text, OnDone on_done) const;

  const LanguageModel& model_;
  model::Window window_;
  std::string disk_kind_;
  ModelDiskCache& disk_;
  LruCache<Digest, std::vector<float>> vectors_;
  SharedPrefills<std::vector<float>> prefills_;
};

}  // namespace needle::chat
