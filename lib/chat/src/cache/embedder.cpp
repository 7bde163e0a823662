#include "needle/chat/cache/embedder.h"

#include <cstring>

#include "needle/chat/prompt/prompt.h"

namespace needle::chat {
namespace {

constexpr std::size_t kEmbeddingBytesInMemory = std::size_t{32} << 20;

}  // namespace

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

std::shared_ptr<Embedding> Embedder::start(std::string_view text, OnDone on_done) const {
  const HeadKind kind = head().kind;
  const std::size_t positions = model_.geometry().max_seq_len;
  Prompt prompt = plain_prompt(model_.tokenizer(), positions, text, false);
  if (prompt.ids.size() > positions)
    throw ContextOverflow(fmt::format("the text takes {} tokens, and the model has {} positions",
                                      prompt.ids.size(), positions));
  return std::make_shared<Embedding>(
      model::Sequence(model_.model(), window_, {&kind, 1}), std::move(prompt.ids),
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
    return start(text, [this, key, bytes, uses_disk](const std::vector<float>& vector) {
      const ByteSpan content = bytes_of(std::span(vector));
      if (uses_disk) disk_.store(disk_kind_, key, {&content, 1});
      vectors_.insert(key, vector, bytes);
    });
  });
}

}  // namespace needle::chat
