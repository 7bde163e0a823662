#include "needle/formats/text/unicode.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>

#include <utf8proc.h>

namespace needle {
namespace {

bool is_continuation(char byte) { return (static_cast<std::uint8_t>(byte) & 0xC0) == 0x80; }

}  // namespace

CodePoint first_code_point(std::string_view text) {
  if (text.empty()) return {};
  // ASCII is most of what the tokenizer reads, and needs no call into the library.
  if (const auto lead = static_cast<std::uint8_t>(text[0]); lead < 0x80) return {lead, 1};
  utf8proc_int32_t value = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(bytes_of(text).data(), std::ssize(text), &value);
  if (length < 0) return {};
  return {static_cast<char32_t>(value), static_cast<std::size_t>(length)};
}

void append_utf8(std::string& out, char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const utf8proc_ssize_t length =
      utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  out += text_of(ByteSpan(bytes).first(static_cast<std::size_t>(length)));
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

std::string case_folded(std::string_view text) {
  const std::string whole = repair_utf8(text);
  utf8proc_uint8_t* folded = nullptr;
  const utf8proc_ssize_t length = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(whole.data()), std::ssize(whole), &folded,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
  if (length < 0) throw std::bad_alloc();  // the only failure on well-formed text
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(folded, &std::free);
  return {reinterpret_cast<const char*>(folded), static_cast<std::size_t>(length)};
}

}  // namespace needle
