#include "needle/chat/engine.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "needle/chat/prompt/prompt.h"

namespace needle {
namespace {

constexpr std::size_t kPrefixBytesInMemory = std::size_t{32} << 20;
constexpr std::size_t kEmbeddingBytesInMemory = std::size_t{32} << 20;

// A rough allowance for what a kept value takes besides its main content.
constexpr std::size_t kBookkeepingBytes = 256;

constexpr HeadKind kConversationHeads[] = {HeadKind::confidence};

Digest digest_of(ByteSpan bytes) { return needle::digest_of({&bytes, 1}); }

}  // namespace

model::Window EngineOptions::window(const Geometry& geometry, std::size_t prefix_length) const {
  model::Window window{kv_window.value_or(geometry.kv_window), sinks};
  if (prefix_length == 0) return window;
  if (!kv_window && window.size == 0) window.size = geometry.budget_window();
  window.sinks.push_back({0, prefix_length});
  return window;
}

Engine::Engine(const Archive& archive, EngineOptions options)
    : options_(std::move(options)),
      model_(archive, options_.arithmetic),
      pass_(model_.model(), options_.pass),
      prefixes_(kPrefixBytesInMemory),
      embeddings_(kEmbeddingBytesInMemory) {
  if (options_.prefix_cache) disk_.emplace(*options_.prefix_cache);
  segments_.reserve(pass_.chunk());
  logit_rows_.reserve(pass_.chunk());
  observers_.reserve(pass_.chunk());
}

model::Sequence Engine::new_sequence(std::size_t prefix_length) const {
  return {model_.model(), options_.window(model_.geometry(), prefix_length), kConversationHeads};
}

Engine::Prefix Engine::prefix(std::span<const TokenId> tokens) {
  bool computed = false;
  const auto make = [&]() -> std::shared_ptr<const model::Sequence> {
    auto sequence = std::make_shared<model::Sequence>(new_sequence(tokens.size()));
    // All of a prefix is sinks, so its state does not depend on the window.
    const Digest key = disk_ ? disk_key("prefix", bytes_of(tokens)) : Digest{};
    const std::optional<Blob> saved = disk_ ? disk_->find(key) : std::nullopt;
    if (saved && sequence->restore(tokens, *saved)) return sequence;
    pass_.run(*sequence, tokens);
    computed = true;
    if (disk_) keep_on_disk(key, sequence->saved_state());
    return sequence;
  };
  // One page more stands for the histories and pools.
  const std::size_t cost =
      (kernels::divide_up(tokens.size(), kernels::kPageSlots) + 1) * model_.model().page_bytes();
  std::shared_ptr<const model::Sequence> state =
      prefixes_.get(digest_of(bytes_of(tokens)), cost, make);
  return {std::move(state), computed};
}

void Engine::step(std::span<Generation* const> generations) {
  segments_.clear();
  logit_rows_.clear();
  observers_.clear();
  std::size_t rows = 0;
  for (std::size_t i = 0; i < generations.size() && rows < pass_.chunk(); ++i) {
    Generation& generation = *generations[i];
    const std::span<const TokenId> unread = generation.unread();
    // A long prompt leaves a row for each of those after it, so that their answers keep coming.
    const std::size_t room = pass_.chunk() - rows;
    const std::size_t count =
        std::min(unread.size(), room - std::min(room - 1, generations.size() - i - 1));
    const std::size_t last_of_prompt = generation.prompt_length() - 1;
    segments_.push_back(
        {&generation.sequence(), unread.first(count),
         last_of_prompt - std::min(last_of_prompt, generation.sequence().length())});
    for (std::size_t k = 0; k < count; ++k, ++rows) {
      if (!generation.wants_logits_after(generation.sequence().length() + k)) continue;
      logit_rows_.push_back(rows);
      observers_.push_back(&generation);
    }
  }
  pass_.run(segments_);

  const std::span<float> logits = pass_.logits(logit_rows_);
  const std::size_t width = model_.geometry().logit_count();
  for (std::size_t i = 0; i < observers_.size(); ++i)
    observers_[i]->observe(logits.subspan(i * width, width));
}

const model::HeadWeights& Engine::embedding_head() const {
  const model::HeadWeights* head = model_.model().head(HeadKind::embedding);
  if (head == nullptr && model_.geometry().generation == 3)
    head = model_.model().head(HeadKind::confidence);
  if (head == nullptr)
    fail("the model has no embedding head; `needle inspect` lists a model's heads");
  return *head;
}

std::size_t Engine::embedding_size() const {
  const Head& head = embedding_head().head;
  return head.kind == HeadKind::embedding ? head.outputs : head.queries * model_.geometry().d;
}

std::vector<float> Engine::embed(std::string_view text) {
  const HeadKind kind = embedding_head().head.kind;
  const std::size_t positions = model_.geometry().max_seq_len;
  const Prompt prompt = plain_prompt(model_.tokenizer(), positions, text, false);
  if (prompt.ids.size() > positions)
    throw ContextOverflow(fmt::format("the text takes {} tokens, and the model has {} positions",
                                      prompt.ids.size(), positions));

  model::Sequence sequence(model_.model(), options_.window(model_.geometry()), {&kind, 1});
  pass_.run(sequence, prompt.ids);
  if (kind == HeadKind::embedding) return sequence.head(kind)->output();
  std::vector<float> pools = sequence.head(kind)->summary();
  model::scale_to_unit_length(pools);
  return pools;
}

std::vector<float> Engine::embed_once(std::string_view text) {
  const std::size_t bytes = embedding_size() * sizeof(float);
  return embeddings_.get(digest_of(bytes_of(text)), bytes + kBookkeepingBytes, [&] {
    if (!disk_) return embed(text);
    const model::Window window = options_.window(model_.geometry());
    std::string kind = fmt::format("embedding {}", window.size);
    for (const PositionRange& sink : window.sinks)
      kind += fmt::format(" {}-{}", sink.first, sink.end);
    const Digest key = disk_key(kind, bytes_of(text));

    std::vector<float> vector(embedding_size());
    if (const std::optional<Blob> saved = disk_->find(key); saved && saved->bytes.size() == bytes) {
      std::memcpy(vector.data(), saved->bytes.data(), bytes);
      return vector;
    }
    vector = embed(text);
    const ByteSpan content = bytes_of(std::span(vector));
    keep_on_disk(key, {&content, 1});
    return vector;
  });
}

Digest Engine::disk_key(std::string_view kind, ByteSpan subject) {
  const Model& model = model_.model();
  if (!model_digest_) model_digest_ = digest_of(model.archive().bytes());
  const std::string how =
      fmt::format("needle {} on {}, {}: {}\n", NEEDLE_VERSION, model.kernels().name,
                  model.arithmetic().exact ? "exact" : "tuned", kind);
  const ByteSpan pieces[] = {bytes_of(how), bytes_of(std::span(*model_digest_)), subject};
  return needle::digest_of(pieces);
}

void Engine::keep_on_disk(const Digest& key, std::span<const ByteSpan> content) {
  try {
    disk_->store(key, content);
  } catch (const Error& error) {
    if (warnings_.empty())
      warnings_.push_back(fmt::format("the prefix cache was not written: {}", error.what()));
  }
}

std::vector<std::string> Engine::take_warnings() { return std::exchange(warnings_, {}); }

}  // namespace needle
