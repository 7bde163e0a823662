// The sizes of a model, as an archive's header gives them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace needle {

struct Geometry {
  // With these, each tensor's axes fit the directory's 32 bits, and no product of sizes can wrap in
  // 64 bits. Where size_t has 32, element_count() also holds each tensor to 2^28 elements.
  static constexpr std::size_t kMaxVocab = std::size_t{1} << 20;
  static constexpr std::size_t kMaxWidth = 16384;  // d, sub_dim, and heads end to end
  static constexpr std::size_t kMaxHeads = 256;
  static constexpr std::size_t kMaxHeadDim = 1024;
  static constexpr std::size_t kMaxLayers = 256;
  static constexpr std::size_t kMaxGlobalLayers = 64;  // the bits of global_mask
  static constexpr std::size_t kMaxSeqLen = std::size_t{1} << 17;
  static constexpr std::size_t kMaxWindow = std::size_t{1} << 30;
  static constexpr std::size_t kMaxLanes = 16;
  static constexpr std::size_t kMaxTaps = 16;
  static constexpr std::size_t kMaxOrders = 4;
  static constexpr std::size_t kMaxOrder = 32;  // an n-gram's length, and the dilation
  static constexpr std::size_t kMaxTables = 128;
  static constexpr std::size_t kMaxSlots = std::size_t{1} << 24;

  std::size_t generation = 0;  // 2 or 3
  std::size_t kv_window = 0;   // 0 is off
  std::size_t kv_bits = 0;
  std::size_t vocab = 0;
  std::size_t out_vocab = 0;  // 0 means vocab
  std::size_t d = 0;
  std::size_t heads = 0;
  std::size_t kv_heads = 0;
  std::size_t layers = 0;
  std::size_t qk_dim = 0;  // generation 2's head_dim is both of these
  std::size_t v_dim = 0;
  std::size_t max_seq_len = 0;
  std::size_t hada_n = 0;
  std::size_t lanes = 0;
  std::size_t sliding_window = 0;  // 0 is off
  std::uint64_t global_mask = 0;   // bit i is layer i
  std::size_t qkv_taps = 0;
  // In a model with no sites, the engram's sizes may be 0.
  std::size_t engram_slots = 0;
  std::size_t engram_sub_dim = 0;
  std::size_t engram_tables = 0;
  std::size_t engram_taps = 0;
  std::size_t engram_dilation = 0;
  std::size_t seed_heads = 0;       // 0 means engram_tables / orders.size()
  std::vector<std::size_t> orders;  // n-gram lengths
  std::vector<std::size_t> sites;   // the layer of each engram site, not always ascending
  float rope_theta = 0;

  // Throws an Error that names the field, unless this geometry is safe to run.
  void validate() const;

  // Whether the layer sees past the sliding window, as all do when there is none.
  bool is_global(std::size_t layer) const { return sliding_window == 0 || in_global_mask(layer); }
  bool in_global_mask(std::size_t layer) const {
    return layer < kMaxGlobalLayers && (global_mask >> layer & 1) != 0;
  }

  std::size_t logit_count() const { return out_vocab != 0 ? out_vocab : vocab; }
  std::size_t max_sites() const { return generation == 2 ? 4 : 16; }

  // Generation 3's MLP views hada_n values as a matrix with these sides.
  std::size_t kron_rows() const;
  std::size_t kron_cols() const { return hada_n / kron_rows(); }

  // The longest window whose int8 cache fits the vendor engine's memory budget.
  std::size_t budget_window() const;

  bool operator==(const Geometry&) const = default;
};

}  // namespace needle
