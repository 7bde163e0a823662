// A tokenizer's pieces, and the blob in which an archive stores them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "needle/formats/bytes.h"

namespace needle {

using TokenId = std::uint32_t;

// The values are the blob's.
enum class PieceType : std::uint8_t { normal, unknown, control, marker, byte };

struct Piece {
  std::string_view text;  // a space is U+2581; a byte piece is "<0x0A>"
  float score = 0;
  PieceType type = PieceType::normal;
};

// The texts point into the bytes that were parsed.
struct Vocabulary {
  static constexpr std::size_t kMaxPieceBytes = 2048;

  std::vector<Piece> pieces;
  TokenId pad = 0;
  TokenId eos = 1;
  TokenId bos = 2;
  TokenId unknown = 3;
  bool dummy_prefix = true;
  bool byte_fallback = true;
};

Vocabulary parse_tokenizer_blob(ByteSpan blob);

Bytes make_tokenizer_blob(const Vocabulary& vocabulary);

}  // namespace needle
