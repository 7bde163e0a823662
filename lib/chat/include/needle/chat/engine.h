#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/cache/disk_cache.h"
#include "needle/chat/cache/recently_used.h"
#include "needle/chat/decode/generation.h"
#include "needle/chat/language_model.h"
#include "needle/model/forward.h"

namespace needle {

struct EngineOptions {
  Arithmetic arithmetic;
  PassOptions pass;
  std::optional<std::size_t> kv_window;  // the header's unless given; 0 turns it off
  std::vector<PositionRange> sinks;      // pinned besides a conversation's prefix
  std::optional<std::filesystem::path> prefix_cache;

  // The window over text that has no prefix, or over a conversation that has one.
  model::Window window(const Geometry& geometry, std::size_t prefix_length = 0) const;
};

// A model with the threads that run it, and what it has computed that is worth keeping. Any number
// of conversations may share an engine, and one thread at a time may call it or them.
class Engine {
 public:
  explicit Engine(const Archive& archive, EngineOptions options = {});

  const LanguageModel& model() const { return model_; }
  const EngineOptions& options() const { return options_; }
  model::ForwardPass& pass() { return pass_; }

  // An empty sequence, for a conversation whose prefix has this many tokens.
  model::Sequence new_sequence(std::size_t prefix_length) const;

  struct Prefix {
    std::shared_ptr<const model::Sequence> state;
    bool computed;  // just now, as it was neither in memory nor on disk
  };
  Prefix prefix(std::span<const TokenId> tokens);

  // The decoding loop's one step: a pass over what the generations have yet to read, as far as it
  // has room, and then their next tokens. None of them is finished.
  void step(std::span<Generation* const> generations);

  // A vector of length 1 for BOS + text: the embedding head's, or in a generation 3 model without
  // one the confidence head's pools. It is an Error if there is neither.
  std::vector<float> embed(std::string_view text);
  std::size_t embedding_size() const;

  // The same for a text that will come again, such as a tool's. It is kept in memory and on disk.
  std::vector<float> embed_once(std::string_view text);

  // Failures to write to the prefix cache since the last call. They lose nothing but time.
  std::vector<std::string> take_warnings();

 private:
  const model::HeadWeights& embedding_head() const;
  Digest disk_key(std::string_view kind, ByteSpan subject);
  void keep_on_disk(const Digest& key, std::span<const ByteSpan> content);

  EngineOptions options_;
  LanguageModel model_;
  model::ForwardPass pass_;

  RecentlyUsed<Digest, std::shared_ptr<const model::Sequence>> prefixes_;
  RecentlyUsed<Digest, std::vector<float>> embeddings_;
  std::optional<DiskCache> disk_;
  std::optional<Digest> model_digest_;
  std::vector<std::string> warnings_;

  // Scratch for step().
  std::vector<model::ForwardPass::Segment> segments_;
  std::vector<std::size_t> logit_rows_;
  std::vector<Generation*> observers_;  // of each of those rows
};

}  // namespace needle
