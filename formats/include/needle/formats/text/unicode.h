// UTF-8, and text as people save it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "needle/formats/bytes.h"

namespace needle {

struct CodePoint {
  char32_t value;
  std::size_t length;  // in bytes; 0 if the text does not start with well-formed UTF-8
};

CodePoint first_code_point(std::string_view text);

void append_utf8(std::string& out, char32_t code_point);

// The length of the longest start of `text` that is well-formed UTF-8.
std::size_t valid_utf8_length(std::string_view text);

// `text`, with U+FFFD for each byte that is not part of well-formed UTF-8.
std::string repair_utf8(std::string_view text);

// One spelling for the texts that differ only in letter case, or in whether their accents are
// composed: Unicode's full case folding, in NFC. A byte that is not UTF-8 becomes U+FFFD.
std::string case_folded(std::string_view text);

// "line 3, column 7" for a byte offset. Columns count characters; both count from 1.
std::string describe_position(std::string_view text, std::size_t offset,
                              std::size_t first_line = 1);

enum class Encoding { utf8, utf16le, utf16be, utf32le, utf32be };

struct DetectedEncoding {
  Encoding encoding;
  std::size_t mark_length;  // of the byte-order mark; 0 without one
};

// Judges by the first four bytes: a byte-order mark, else the zeros around ASCII characters.
DetectedEncoding detect_encoding(ByteSpan start);

// Converts to UTF-8. A malformed sequence, or a zero byte in UTF-8, is an Error with its line and
// column.
std::string to_utf8(ByteSpan bytes, Encoding encoding, std::size_t first_line = 1);

// A whole file as UTF-8, without its byte-order mark. Line endings are left as they are.
std::string decode_text(ByteSpan bytes);

}  // namespace needle
