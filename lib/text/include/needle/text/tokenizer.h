// SentencePiece's BPE, from an archive's tokenizer blob.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/bytes.h"
#include "needle/formats/text/vocabulary.h"

namespace needle {

struct EncodeOptions {
  // Put a space in front, if the tokenizer has a dummy prefix. Off for text that continues another.
  bool dummy_prefix = true;
  // Markers are special tokens, such as <tool_call>. If this is off, their text is encoded as
  // ordinary characters, and never gives a marker's id.
  bool markers = true;
};

// Constant once made, so threads can share it.
class Tokenizer {
 public:
  explicit Tokenizer(Blob blob);

  // Appends to `out`, without BOS. A byte that is not UTF-8 becomes that byte's piece.
  void encode(std::string_view text, std::vector<TokenId>& out, EncodeOptions options = {}) const;
  std::vector<TokenId> encode(std::string_view text, EncodeOptions options = {}) const;

  // The tokens' bytes end to end, less the dummy prefix if `starts_text`. They need not be UTF-8.
  std::string decode(std::span<const TokenId> ids, bool starts_text = true) const;

  // What a token adds to the text: nothing for control and unknown pieces. A model may have more
  // rows than there are pieces, so here and in type() an id from size() up is a control piece.
  std::string_view bytes(TokenId id) const {
    if (id >= size()) return {};
    return {decoded_.data() + decoded_ends_[id], decoded_ends_[id + 1] - decoded_ends_[id]};
  }
  PieceType type(TokenId id) const { return id < size() ? piece(id).type : PieceType::control; }

  std::optional<TokenId> find_marker(std::string_view text) const;

  std::size_t size() const { return vocabulary_.pieces.size(); }
  TokenId pad() const { return vocabulary_.pad; }
  TokenId eos() const { return vocabulary_.eos; }
  TokenId bos() const { return vocabulary_.bos; }
  bool has_dummy_prefix() const { return vocabulary_.dummy_prefix; }
  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  class Encoder;
  static constexpr TokenId kNone = UINT32_MAX;

  const Piece& piece(TokenId id) const { return vocabulary_.pieces[id]; }
  void add_normal(TokenId id);
  void add_byte(TokenId id);
  void sort_markers();
  std::size_t slot_of(std::string_view text) const;
  TokenId find_normal(std::string_view text) const { return slots_[slot_of(text)]; }
  TokenId longest_marker(std::string_view text) const;

  Blob blob_;
  Vocabulary vocabulary_;

  std::vector<TokenId> slots_;      // an open-addressed hash table of the normal pieces
  std::bitset<1 << 16> joined_;     // the pairs of bytes that are neighbours in some normal piece
  std::vector<TokenId> markers_;    // sorted by text
  std::bitset<256> starts_marker_;  // by first byte
  std::array<TokenId, 256> byte_pieces_{};

  std::string decoded_;                      // each token's bytes, end to end
  std::vector<std::uint32_t> decoded_ends_;  // [size() + 1], from 0
};

}  // namespace needle
