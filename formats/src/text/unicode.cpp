#include "needle/formats/text/unicode.h"

#include <algorithm>
#include <array>

namespace needle {
namespace {

constexpr char32_t kLastCodePoint = 0x10FFFF;

bool is_continuation(char byte) { return (static_cast<std::uint8_t>(byte) & 0xC0) == 0x80; }
bool is_surrogate(char32_t unit) { return unit >= 0xD800 && unit <= 0xDFFF; }
bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit <= 0xDFFF; }

std::string wide_to_utf8(ByteSpan bytes, std::size_t width, bool big_endian,
                         std::size_t first_line) {
  std::string text;
  const auto refuse = [&](std::string_view found) {
    fail("{}: {} in UTF-{} text", describe_position(text, text.size(), first_line), found,
         8 * width);
  };
  const auto next_unit = [&] {
    if (bytes.size() < width) refuse("half a character at the end");
    char32_t unit = 0;
    for (std::size_t i = 0; i < width; ++i)
      unit = unit << 8 | bytes[big_endian ? i : width - 1 - i];
    bytes = bytes.subspan(width);
    return unit;
  };
  while (!bytes.empty()) {
    char32_t value = next_unit();
    if (width == 2 && is_surrogate(value) && !is_low_surrogate(value)) {
      const char32_t low = next_unit();
      if (is_low_surrogate(low)) value = 0x10000 + ((value & 0x3FF) << 10 | (low & 0x3FF));
    }
    if (is_surrogate(value) || value > kLastCodePoint) refuse("a code that is no character");
    append_utf8(text, value);
  }
  return text;
}

}  // namespace

CodePoint first_code_point(std::string_view text) {
  if (text.empty()) return {};
  const auto lead = static_cast<std::uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return {};
  char32_t value = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!is_continuation(byte)) return {};
    value = value << 6 | (static_cast<std::uint8_t>(byte) & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kLeastOfLength{0, 0, 0x80, 0x800, 0x10000};
  if (value < kLeastOfLength[length] || value > kLastCodePoint || is_surrogate(value)) return {};
  return {value, length};
}

void append_utf8(std::string& out, char32_t code_point) {
  if (code_point < 0x80) {
    out += static_cast<char>(code_point);
    return;
  }
  int following = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  out += static_cast<char>(0xFF80U >> following | code_point >> 6 * following);
  while (following-- > 0) out += static_cast<char>(0x80 | (code_point >> 6 * following & 0x3F));
}

std::size_t valid_utf8_length(std::string_view text) {
  std::size_t valid = 0;
  while (const std::size_t length = first_code_point(text.substr(valid)).length) valid += length;
  return valid;
}

std::string repair_utf8(std::string_view text) {
  std::string repaired;
  for (;;) {
    const std::size_t valid = valid_utf8_length(text);
    repaired += text.substr(0, valid);
    if (valid == text.size()) return repaired;
    append_utf8(repaired, 0xFFFD);
    text.remove_prefix(valid + 1);
  }
}

std::string describe_position(std::string_view text, std::size_t offset, std::size_t first_line) {
  const std::string_view before = text.substr(0, offset);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  return fmt::format("line {}, column {}", first_line + std::ranges::count(before, '\n'),
                     1 + line.size() - std::ranges::count_if(line, is_continuation));
}

DetectedEncoding detect_encoding(ByteSpan start) {
  using namespace std::string_view_literals;
  const std::string_view text = text_of(start);
  if (text.starts_with("\xEF\xBB\xBF")) return {Encoding::utf8, 3};
  if (text.starts_with("\xFF\xFE\0\0"sv)) return {Encoding::utf32le, 4};
  if (text.starts_with("\0\0\xFE\xFF"sv)) return {Encoding::utf32be, 4};
  if (text.starts_with("\xFF\xFE")) return {Encoding::utf16le, 2};
  if (text.starts_with("\xFE\xFF")) return {Encoding::utf16be, 2};
  if (text.size() >= 4) {
    if (text[0] != 0 && text.substr(1, 3) == "\0\0\0"sv) return {Encoding::utf32le, 0};
    if (text[3] != 0 && text.starts_with("\0\0\0"sv)) return {Encoding::utf32be, 0};
    if (text[0] != 0 && text[1] == 0) return {Encoding::utf16le, 0};
    if (text[0] == 0 && text[1] != 0) return {Encoding::utf16be, 0};
  }
  return {Encoding::utf8, 0};
}

std::string to_utf8(ByteSpan bytes, Encoding encoding, std::size_t first_line) {
  if (encoding != Encoding::utf8) {
    const bool narrow = encoding == Encoding::utf16le || encoding == Encoding::utf16be;
    const bool big_endian = encoding == Encoding::utf16be || encoding == Encoding::utf32be;
    return wide_to_utf8(bytes, narrow ? 2 : 4, big_endian, first_line);
  }
  const std::string_view text = text_of(bytes);
  if (const std::size_t valid = valid_utf8_length(text); valid < text.size())
    fail("{}: byte 0x{:02X} is not UTF-8; save the text as UTF-8 or UTF-16",
         describe_position(text, valid, first_line), bytes[valid]);
  return std::string(text);
}

std::string decode_text(ByteSpan bytes) {
  const auto [encoding, mark_length] = detect_encoding(bytes);
  return to_utf8(bytes.subspan(mark_length), encoding);
}

}  // namespace needle
