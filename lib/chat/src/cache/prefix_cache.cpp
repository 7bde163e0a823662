#include "needle/chat/cache/prefix_cache.h"

namespace needle::chat {
namespace {

constexpr std::size_t kPrefixBytesInMemory = std::size_t{32} << 20;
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

}  // namespace needle::chat
