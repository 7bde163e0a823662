#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "needle/formats/bytes.h"
#include "needle/formats/text/vocabulary.h"
#include "needle/kernels/buffer.h"
#include "needle/model/heads.h"
#include "needle/model/kv_cache.h"
#include "needle/model/model.h"

namespace needle::model {

inline constexpr TokenId kPadToken = 0;

// Ring buffers of the last `depth` positions' rows, one for each layer or site (a stream). They are
// the inputs of the taps, which are short causal convolutions.
class TapRings {
 public:
  TapRings(std::size_t streams, std::size_t depth, std::size_t width)
      : depth_(depth), width_(width), values_(streams * depth * width, 0.0F) {}

  // The row of `back` positions before `position`, with back < depth. Before 0 it is zeros.
  float* row(std::size_t stream, std::size_t position, std::size_t back) {
    return &values_[(stream * depth_ + (position + depth_ - back) % depth_) * width_];
  }

  std::span<float> state() { return values_; }
  std::span<const float> state() const { return values_; }

 private:
  std::size_t depth_;
  std::size_t width_;
  kernels::Buffer<float> values_;
};

// The model's state after some tokens: the KV cache, the taps' inputs and the heads' pools.
class Sequence {
 public:
  // Of `heads`, those that the model has are kept up to date. The model must outlive this.
  Sequence(const Model& model, Window window, std::span<const HeadKind> heads = {});
  Sequence(Sequence&&) = default;
  Sequence& operator=(Sequence&&) = default;

  std::size_t length() const { return tokens_.size(); }
  std::span<const TokenId> tokens() const { return tokens_; }

  // The memory that it holds, with what is reserved and a state that restore() loaded. A prefix
  // from start_from() is shared, and counts only in its own bytes().
  std::size_t bytes() const;

  // Null unless that head is kept up to date.
  const HeadPools* head(HeadKind kind) const;

  // Allocates now, so that growing to `length` a token at a time will not.
  void reserve(std::size_t length);

  const Window& window() const { return cache_.window(); }

  // See Window. Those before length() must be the ones that it already has.
  void set_anchors(std::vector<std::size_t> anchors) { cache_.set_anchors(std::move(anchors)); }

  // Continues from `prefix`, whose KV pages it shares. Both have the same model, window and heads.
  void start_from(std::shared_ptr<const Sequence> prefix);

  // The state of a sequence whose positions are all sinks, in pieces to be written end to end.
  std::vector<ByteSpan> saved_state() const;

  // Loads the state that was saved after `tokens`, borrowing the cache from `saved`, which is
  // aligned for floats. False if its size is wrong.
  [[nodiscard]] bool restore(std::span<const TokenId> tokens, const Blob& saved);

 private:
  friend class Attention;
  friend class Engram;
  friend class ForwardPass;
  friend class Network;

  // Records the tokens, and extends the cache for their keys and values.
  void append(std::span<const TokenId> tokens);
  bool is_hidden(std::size_t position) const {
    return hides_pads_ && tokens_[position] == kPadToken;
  }

  template <typename Self>
  static auto float_states(Self& self);

  const Model* model_;
  std::vector<TokenId> tokens_;
  bool hides_pads_ = false;  // see ForwardPass::hide_pads_from_heads
  KvCache cache_;
  TapRings projections_;    // by layer: q, k and v before their taps
  TapRings engram_values_;  // by site: the value before its taps
  std::vector<HeadPools> heads_;
  std::shared_ptr<const void> page_owner_;  // keeps the borrowed pages alive
  std::size_t restored_bytes_ = 0;          // the owner's size, if it is a saved state
};

}  // namespace needle::model
