#include "needle/formats/text/vocabulary.h"

#include <algorithm>
#include <cmath>

#include "needle/formats/geometry.h"

namespace needle {
namespace {

constexpr std::size_t kLeastPieceBytes = 8;  // score, type, length and one byte of text

Piece read_piece(ByteReader& reader, std::size_t id) {
  const auto score = reader.read<float>("a piece's score");
  const auto type = reader.read<std::uint8_t>("a piece's type");
  const auto length = reader.read<std::uint16_t>("a piece's length");
  if (std::isnan(score)) fail("piece {}: the score is NaN; expected a number", id);
  if (PieceType{type} > PieceType::byte)
    fail("piece {}: the type is {}; expected 0 to 4", id, type);
  if (length == 0 || length > Vocabulary::kMaxPieceBytes)
    fail("piece {}: the length is {}; expected 1 to {}", id, length, Vocabulary::kMaxPieceBytes);
  return {text_of(reader.take(length, "a piece's text")), score, PieceType{type}};
}

}  // namespace

Vocabulary parse_tokenizer_blob(ByteSpan blob) {
  ByteReader reader(blob);
  const auto count = reader.read<std::uint32_t>("the number of pieces");
  check_range("the number of pieces", count, 1,
              std::min(Geometry::kMaxVocab, blob.size() / kLeastPieceBytes));
  const auto read_id = [&](std::string_view name) {
    const auto id = reader.read<TokenId>(name);
    check_range(name, id, 0, count - 1);
    return id;
  };

  Vocabulary vocabulary;
  vocabulary.pad = read_id("the pad id");
  vocabulary.eos = read_id("the eos id");
  vocabulary.bos = read_id("the bos id");
  vocabulary.unknown = read_id("the unk id");
  vocabulary.dummy_prefix = reader.read<std::uint8_t>("dummy_prefix") != 0;
  vocabulary.byte_fallback = reader.read<std::uint8_t>("byte_fallback") != 0;
  reader.take(2, "padding");

  vocabulary.pieces.reserve(count);
  for (std::size_t id = 0; id < count; ++id) vocabulary.pieces.push_back(read_piece(reader, id));
  if (reader.remaining() != 0)
    fail("{} bytes follow the last piece; expected none", reader.remaining());
  return vocabulary;
}

Bytes make_tokenizer_blob(const Vocabulary& vocabulary) {
  Bytes out;
  append_value(out, static_cast<std::uint32_t>(vocabulary.pieces.size()));
  for (const TokenId id : {vocabulary.pad, vocabulary.eos, vocabulary.bos, vocabulary.unknown})
    append_value(out, id);
  append_value(out, static_cast<std::uint8_t>(vocabulary.dummy_prefix));
  append_value(out, static_cast<std::uint8_t>(vocabulary.byte_fallback));
  append_value(out, std::uint16_t{0});
  for (const Piece& piece : vocabulary.pieces) {
    append_value(out, piece.score);
    append_value(out, piece.type);
    append_value(out, static_cast<std::uint16_t>(piece.text.size()));
    append_bytes(out, bytes_of(piece.text));
  }
  return out;
}

}  // namespace needle
