#include "needle/formats/text/sentencepiece.h"

#include <algorithm>
#include <array>

#include "needle/formats/geometry.h"

namespace needle {
namespace {

struct Field {
  std::uint64_t number;
  std::uint64_t integer;  // of a varint
  ByteSpan bytes;         // of any other wire type
};

std::uint64_t read_varint(ByteReader& reader) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = reader.read<std::uint8_t>("a number");
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail("a number at byte {} is longer than 10 bytes; expected a protobuf", reader.offset());
}

template <typename Visitor>
void for_each_field(ByteSpan message, const Visitor& visit) {
  for (ByteReader reader(message); reader.remaining() > 0;) {
    const std::uint64_t tag = read_varint(reader);
    const std::uint64_t wire_type = tag & 7;
    Field field{.number = tag >> 3};
    if (wire_type == 0)
      field.integer = read_varint(reader);
    else if (wire_type == 2)
      field.bytes = reader.take(read_varint(reader), "a field");
    else if (wire_type == 1 || wire_type == 5)
      field.bytes = reader.take(wire_type == 1 ? 8 : 4, "a field");
    else
      fail("found wire type {} at byte {}; expected 0, 1, 2 or 5", wire_type, reader.offset());
    visit(field);
  }
}

PieceType piece_type(std::uint64_t code) {
  if (code >= 1 && code <= 4) return static_cast<PieceType>(code - 1);
  if (code == 6) return PieceType::byte;
  fail("the type is {}{}; expected 1, 2, 3, 4 or 6", code, code == 5 ? " (unused)" : "");
}

Piece read_piece(ByteSpan message) {
  Piece piece;
  for_each_field(message, [&](const Field& field) {
    if (field.number == 1) piece.text = text_of(field.bytes);
    if (field.number == 2) piece.score = ByteReader(field.bytes).read<float>("the score");
    if (field.number == 3) piece.type = piece_type(field.integer);
  });
  check_range("the length", piece.text.size(), 1, Vocabulary::kMaxPieceBytes);
  return piece;
}

// The defaults are the protobuf's. A message may come in parts, and a later value wins.
struct Settings {
  bool has_trainer = false;
  std::uint64_t model_type = 1;
  bool space_as_suffix = false;
  std::string_view normalizer;
  bool has_rules = false;
  bool dummy_prefix = true;
  bool squeezes_spaces = true;
  bool escapes_spaces = true;

  void read_trainer(ByteSpan message) {
    has_trainer = true;
    for_each_field(message, [&](const Field& field) {
      if (field.number == 3) model_type = field.integer;
      if (field.number == 24) space_as_suffix = field.integer != 0;
    });
  }

  void read_normalizer(ByteSpan message) {
    for_each_field(message, [&](const Field& field) {
      if (field.number == 1) normalizer = text_of(field.bytes);
      if (field.number == 2) has_rules = !field.bytes.empty();
      if (field.number == 3) dummy_prefix = field.integer != 0;
      if (field.number == 4) squeezes_spaces = field.integer != 0;
      if (field.number == 5) escapes_spaces = field.integer != 0;
    });
  }

  void check() const {
    constexpr std::array<std::string_view, 5> kTypes{"unknown", "unigram", "BPE", "word", "char"};
    if (!has_trainer)
      fail("is cut off after its pieces; expected the trainer's settings to follow");
    if (model_type != 2)
      fail("the model type is {}; expected BPE",
           kTypes[model_type < 5 ? saturated_size(model_type) : 0]);
    if (has_rules || (!normalizer.empty() && normalizer != "identity"))
      fail("the normaliser is '{:.40}', which rewrites text; expected identity", normalizer);
    if (space_as_suffix || !escapes_spaces)
      fail("{}; expected a space to be U+2581, at the start of a piece",
           space_as_suffix ? "treat_whitespace_as_suffix is on" : "escape_whitespaces is off");
  }
};

std::vector<std::string> departures(const std::vector<Piece>& pieces, const Settings& settings) {
  std::vector<std::string> warnings;
  if (settings.squeezes_spaces)
    warnings.emplace_back("remove_extra_whitespaces is on, and an archive keeps every space");
  if (std::ranges::count(pieces, PieceType::byte, &Piece::type) != 256)
    warnings.emplace_back("it lacks byte pieces, so text outside its pieces will be unknown");
  using enum PieceType;
  if (!std::ranges::equal(std::span(pieces).first(4),
                          std::array{control, control, control, unknown}, {}, &Piece::type))
    warnings.emplace_back("its first pieces are not pad, eos, bos and unk, as an archive's are");
  return warnings;
}

}  // namespace

SentencePieceModel parse_sentencepiece(ByteSpan file) {
  Vocabulary vocabulary;
  std::vector<Piece>& pieces = vocabulary.pieces;
  Settings settings;
  for_each_field(file, [&](const Field& field) {
    if (field.number == 2) within("trainer_spec", [&] { settings.read_trainer(field.bytes); });
    if (field.number == 3)
      within("normalizer_spec", [&] { settings.read_normalizer(field.bytes); });
    if (field.number != 1) return;
    if (pieces.size() == Geometry::kMaxVocab) fail("has more than {} pieces", Geometry::kMaxVocab);
    try {
      pieces.push_back(read_piece(field.bytes));
    } catch (const Error& error) {
      fail("piece {}: {}", pieces.size(), error.what());
    }
  });
  settings.check();
  check_range("the number of pieces", pieces.size(), 4, Geometry::kMaxVocab);
  vocabulary.dummy_prefix = settings.dummy_prefix;
  std::vector<std::string> warnings = departures(pieces, settings);
  return {std::move(vocabulary), std::move(warnings)};
}

}  // namespace needle
