#include "caches.h"

#include <cstring>

namespace needle::chat {
namespace {

constexpr std::size_t kPrefixBytesInMemory = std::size_t{32} << 20;
constexpr std::size_t kEmbeddingBytesInMemory = std::size_t{32} << 20;
constexpr HeadKind kConversationHeads[] = {HeadKind::confidence};

// All of a prefix is sinks, so its state does not depend on the window.
constexpr std::string_view kPrefixKind = "prefix";

}  // namespace

PrefixCache::PrefixCache(const Model& model, const EngineOptions& options, ModelDiskCache& disk)
    : model_(model), options_(options), disk_(disk), states_(kPrefixBytesInMemory) {}

model::Sequence PrefixCache::new_sequence(std::size_t prefix_length) const {
  model::Window window = options_.window(model_.geometry(), prefix_length);
  if (prefix_length > 0 && !options_.kv_window)
    window.anchors = {prefix_length};  // the first request
  return {model_, std::move(window), kConversationHeads};
}

PrefixCache::State PrefixCache::keep(const Digest& key, model::Sequence&& sequence) {
  State state = std::make_shared<const model::Sequence>(std::move(sequence));
  states_.insert(key, state, state->bytes());
  return state;
}

std::shared_ptr<Prefill<PrefixCache::State>> PrefixCache::get(std::span<const TokenId> tokens) {
  const Digest key = digest_of(bytes_of(tokens));
  if (const State* kept = states_.find(key)) return std::make_shared<Prefill<State>>(*kept);
  return prefills_.join_or(key, [&] {
    model::Sequence sequence = new_sequence(tokens.size());
    const bool uses_disk = disk_.is_worth_using(tokens.size());
    if (const auto saved = uses_disk ? disk_.find(kPrefixKind, key) : std::nullopt)
      if (sequence.restore(tokens, *saved))
        return std::make_shared<Prefill<State>>(keep(key, std::move(sequence)));
    return std::make_shared<Prefill<State>>(
        std::move(sequence), std::vector(tokens.begin(), tokens.end()),
        [this, key, uses_disk](model::Sequence&& computed) {
          if (uses_disk) disk_.store(kPrefixKind, key, computed.saved_state());
          return keep(key, std::move(computed));
        });
  });
}

bool PrefixCache::is_in_memory(std::span<const TokenId> tokens) {
  return states_.find(digest_of(bytes_of(tokens))) != nullptr;
}

Embedder::Embedder(const LanguageModel& model, const EngineOptions& options, ModelDiskCache& disk)
    : model_(model),
      window_(options.window(model.geometry())),
      disk_kind_(fmt::format("embedding {}", window_.size)),
      disk_(disk),
      vectors_(kEmbeddingBytesInMemory) {
  for (const PositionRange& sink : window_.sinks)
    disk_kind_ += fmt::format(" {}-{}", sink.first, sink.end);
}

const Head& Embedder::head() const {
  const model::HeadWeights* weights = model_.model().head(HeadKind::embedding);
  if (weights == nullptr && model_.geometry().generation == 3)
    weights = model_.model().head(HeadKind::confidence);
  if (weights == nullptr)
    fail("the model has no embedding head; `needle inspect` lists a model's heads");
  return weights->head;
}

std::size_t Embedder::size() const {
  return head().kind == HeadKind::embedding ? head().outputs : head().queries * model_.geometry().d;
}

std::shared_ptr<Embedding> Embedder::start(std::vector<TokenId> tokens, OnDone on_done) const {
  const HeadKind kind = head().kind;
  return std::make_shared<Embedding>(
      model::Sequence(model_.model(), window_, {&kind, 1}), std::move(tokens),
      [kind, on_done = std::move(on_done)](model::Sequence&& read) {
        const model::HeadPools& pools = *read.head(kind);
        std::vector<float> vector = kind == HeadKind::embedding ? pools.output() : pools.summary();
        if (kind != HeadKind::embedding) model::scale_to_unit_length(vector);
        if (on_done) on_done(vector);
        return vector;
      });
}

std::shared_ptr<Embedding> Embedder::embed_and_keep(std::string_view text) {
  const Digest key = digest_of(bytes_of(text));
  if (const std::vector<float>* kept = vectors_.find(key))
    return std::make_shared<Embedding>(*kept);
  const std::size_t bytes = size() * sizeof(float);
  return prefills_.join_or(key, [&] {
    const bool uses_disk = disk_.is_worth_using(text.size());  // which has as many tokens at most
    if (const auto saved = uses_disk ? disk_.find(disk_kind_, key) : std::nullopt;
        saved && saved->bytes.size() == bytes) {
      std::vector<float> vector(size());
      std::memcpy(vector.data(), saved->bytes.data(), bytes);
      vectors_.insert(key, vector, bytes);
      return std::make_shared<Embedding>(std::move(vector));
    }
    return start(embedding_prompt(model_, text),
                 [this, key, bytes, uses_disk](const std::vector<float>& vector) {
                   const ByteSpan content = bytes_of(std::span(vector));
                   if (uses_disk) disk_.store(disk_kind_, key, {&content, 1});
                   vectors_.insert(key, vector, bytes);
                 });
  });
}

}  // namespace needle::chat
