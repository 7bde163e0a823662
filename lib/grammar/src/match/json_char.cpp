#include "match/json_char.h"

#include <string_view>

namespace needle::grammar {
namespace {

using schema::CharRange;

constexpr CharRange kNothing{1, 0};
constexpr CharRange kHighSurrogates{0xD800, 0xDBFF};
constexpr CharRange kLowSurrogates{0xDC00, 0xDFFF};

CharRange completions(char32_t start, int missing_bits) {
  return {start << missing_bits, ((start + 1) << missing_bits) - 1};
}

CharRange pairs_of(CharRange high, CharRange low) {
  if (high.is_empty() || low.is_empty()) return kNothing;
  return {schema::from_surrogates(high.first, low.first),
          schema::from_surrogates(high.last, low.last)};
}

}  // namespace

bool JsonChar::push(std::uint8_t byte) {
  switch (stage_) {
    case Stage::whole:
      return begin(byte);
    case Stage::utf8:
      value_ = value_ << 6 | (byte & 0x3F);
      if (--left_ == 0) stage_ = Stage::whole;
      return byte >> 6 == 2;
    case Stage::escape:
      return push_escape(byte);
    case Stage::low_backslash:
      stage_ = Stage::low_u;
      return byte == '\\';
    case Stage::low_u:
      return byte == 'u' && expect_digits(Stage::low_hex);
    case Stage::hex:
    case Stage::low_hex:
      break;
  }
  return push_hex(byte);
}

bool JsonChar::begin(std::uint8_t byte) {
  escaped_ = byte == '\\';
  value_ = byte;
  if (escaped_) stage_ = Stage::escape;
  if (byte < 0x80) return byte >= ' ';
  stage_ = Stage::utf8;
  left_ = byte >= 0xF0 ? 3 : byte >= 0xE0 ? 2 : 1;
  value_ = byte & (0x3F >> left_);
  other_ = left_ == 3 ? 0x10000 : left_ == 2 ? 0x800 : 0x80;
  return byte >= 0xC2 && byte <= 0xF4;
}

bool JsonChar::push_escape(std::uint8_t byte) {
  if (byte == 'u') return expect_digits(Stage::hex);
  const std::size_t index = std::string_view("\"\\/bfnrt").find(static_cast<char>(byte));
  if (index == std::string_view::npos) return false;
  value_ = U"\"\\/\b\f\n\r\t"[index];
  stage_ = Stage::whole;
  return true;
}

bool JsonChar::expect_digits(Stage stage) {
  stage_ = stage;
  left_ = 4;
  value_ = 0;
  return true;
}

bool JsonChar::push_hex(std::uint8_t byte) {
  const int letter = (byte | 0x20) - 'a';
  if ((byte < '0' || byte > '9') && (letter < 0 || letter > 5)) return false;
  value_ = value_ << 4 | (byte <= '9' ? byte - '0' : letter + 10);
  if (--left_ > 0) return true;
  if (stage_ == Stage::low_hex) {
    value_ = schema::from_surrogates(other_, value_);
  } else if (value_ >= kHighSurrogates.first && value_ <= kHighSurrogates.last) {
    other_ = value_;
    stage_ = Stage::low_backslash;
    return true;
  }
  stage_ = Stage::whole;
  return true;
}

std::array<CharRange, 2> JsonChar::possible() const {
  const CharRange units = completions(value_, 4 * left_);
  switch (stage_) {
    case Stage::whole:
      return {CharRange{value_, value_}, kNothing};
    case Stage::utf8:
      return {completions(value_, 6 * left_)
                  .overlap({other_, schema::kLastChar})
                  .without_surrogate_ends(),
              kNothing};
    case Stage::escape:
      return {schema::kEveryChar, kNothing};
    case Stage::hex:
      return {units.without_surrogate_ends(),
              pairs_of(units.overlap(kHighSurrogates), kLowSurrogates)};
    case Stage::low_hex:
      return {pairs_of({other_, other_}, units.overlap(kLowSurrogates)), kNothing};
    case Stage::low_backslash:
    case Stage::low_u:
      break;
  }
  return {pairs_of({other_, other_}, kLowSurrogates), kNothing};
}

}  // namespace needle::grammar
