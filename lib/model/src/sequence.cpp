#include "needle/model/sequence.h"

#include <algorithm>
#include <cstring>

namespace needle::model {
namespace {

TapRings projection_history(const Geometry& g) {
  return {g.layers, g.qkv_taps, (g.heads + g.kv_heads) * g.qk_dim + g.kv_heads * g.v_dim};
}

TapRings engram_history(const Geometry& g) {
  return {g.sites.size(), g.sites.empty() ? 0 : (g.engram_taps - 1) * g.engram_dilation + 1, g.d};
}

}  // namespace

Sequence::Sequence(const Model& model, Window window, std::span<const HeadKind> heads)
    : model_(&model),
      cache_(model.page_bytes(), std::move(window)),
      projections_(projection_history(model.geometry())),
      engram_values_(engram_history(model.geometry())) {
  for (const HeadKind kind : heads)
    if (const HeadWeights* weights = model.head(kind)) heads_.emplace_back(model, *weights);
}

// Everything but the tokens and the cache.
template <typename Self>
auto Sequence::float_states(Self& self) {
  std::vector states{self.projections_.state(), self.engram_values_.state()};
  for (auto& head : self.heads_) states.push_back(head.state());
  return states;
}

std::size_t Sequence::bytes() const {
  std::size_t total = sizeof(Sequence) + kernels::heap_bytes(tokens_) +
                      kernels::heap_bytes(heads_) + cache_.bytes() + restored_bytes_;
  for (const std::span<const float> state : float_states(*this)) total += state.size_bytes();
  return total;
}

const HeadPools* Sequence::head(HeadKind kind) const {
  const auto found = std::ranges::find(heads_, kind, &HeadPools::kind);
  return found == heads_.end() ? nullptr : &*found;
}

void Sequence::reserve(std::size_t length) {
  tokens_.reserve(length);
  cache_.reserve(length);
}

void Sequence::append(std::span<const TokenId> tokens) {
  const PositionRange added{length(), length() + tokens.size()};
  cache_.extend(added);
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  for (std::size_t position = added.first; position < added.end; ++position)
    if (is_hidden(position)) cache_.hide(position);
}

void Sequence::start_from(std::shared_ptr<const Sequence> prefix) {
  tokens_ = prefix->tokens_;
  cache_.borrow(prefix->cache_.pages());
  const auto from = float_states(*prefix);
  const auto to = float_states(*this);
  for (std::size_t i = 0; i < from.size(); ++i) std::ranges::copy(from[i], to[i].begin());
  page_owner_ = std::move(prefix);
  restored_bytes_ = 0;
}

std::vector<ByteSpan> Sequence::saved_state() const {
  std::vector<ByteSpan> pieces;
  for (const KvCache::Page& page : cache_.pages())
    pieces.emplace_back(page.bytes, model_->page_bytes());
  for (const std::span<const float> state : float_states(*this)) pieces.push_back(bytes_of(state));
  return pieces;
}

bool Sequence::restore(std::span<const TokenId> tokens, const Blob& saved) {
  const std::size_t page_count = kernels::divide_up(tokens.size(), kernels::kPageSlots);
  std::size_t size = page_count * model_->page_bytes();
  for (const std::span<float> state : float_states(*this)) size += state.size_bytes();
  if (saved.bytes.size() != size) return false;

  ByteReader reader(saved.bytes);
  std::vector<KvCache::Page> pages;
  for (std::size_t i = 0; i < page_count; ++i)
    pages.push_back({i * kernels::kPageSlots, reader.take(model_->page_bytes(), "a page").data()});
  cache_.borrow(pages);
  for (const std::span<float> state : float_states(*this))
    std::ranges::copy(reader.take(state.size_bytes(), "a state"),
                      reinterpret_cast<std::uint8_t*>(state.data()));
  tokens_.assign(tokens.begin(), tokens.end());
  page_owner_ = saved.owner;
  restored_bytes_ = size;
  return true;
}

}  // namespace needle::model
