// From the bytes of a text file to UTF-8. RapidJSON recognises the encoding and decodes it.
#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <utf8proc.h>

#include "needle/formats/text/unicode.h"

namespace needle {
namespace {

// The code units of UTF-16 or UTF-32 text, as the input stream that RapidJSON's decoders read.
template <typename Codec>
struct CodeUnits {
  using Ch = typename Codec::Ch;

  Ch Take() {  // NOLINT(readability-identifier-naming)
    is_cut_short = is_cut_short || bytes.size_ - bytes.Tell() < sizeof(Ch);
    return Codec::Take(bytes);
  }

  rapidjson::MemoryStream bytes;
  bool is_cut_short = false;
};

template <typename Codec>
std::string wide_to_utf8(std::string_view bytes, std::size_t first_line) {
  CodeUnits<Codec> units{{bytes.data(), bytes.size()}};
  std::string text;
  while (units.bytes.Tell() < bytes.size()) {
    unsigned value = 0;
    const bool is_character = Codec::Decode(units, &value) &&
                              utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(value));
    if (units.is_cut_short || !is_character)
      fail("{}: {} in UTF-{} text", describe_position(text, text.size(), first_line),
           units.is_cut_short ? "half a character at the end" : "a code that is no character",
           8 * sizeof(typename Codec::Ch));
    append_utf8(text, value);
  }
  return text;
}

}  // namespace

DetectedEncoding detect_encoding(ByteSpan start) {
  // RapidJSON looks for a mark only where there are four bytes, so shorter text is padded.
  std::string padded(text_of(start).substr(0, 4));
  padded.resize(4, ' ');
  rapidjson::MemoryStream bytes(padded.data(), padded.size());
  const rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> stream(bytes);
  const auto found = [&](Encoding encoding, std::size_t mark_length) {
    return DetectedEncoding{encoding, stream.HasBOM() ? mark_length : 0};
  };
  switch (stream.GetType()) {
    case rapidjson::kUTF16LE:
      return found(Encoding::utf16le, 2);
    case rapidjson::kUTF16BE:
      return found(Encoding::utf16be, 2);
    case rapidjson::kUTF32LE:
      return found(Encoding::utf32le, 4);
    case rapidjson::kUTF32BE:
      return found(Encoding::utf32be, 4);
    case rapidjson::kUTF8:
      break;
  }
  return found(Encoding::utf8, 3);
}

std::string to_utf8(ByteSpan bytes, Encoding encoding, std::size_t first_line) {
  const std::string_view text = text_of(bytes);
  switch (encoding) {
    case Encoding::utf16le:
      return wide_to_utf8<rapidjson::UTF16LE<char16_t>>(text, first_line);
    case Encoding::utf16be:
      return wide_to_utf8<rapidjson::UTF16BE<char16_t>>(text, first_line);
    case Encoding::utf32le:
      return wide_to_utf8<rapidjson::UTF32LE<>>(text, first_line);
    case Encoding::utf32be:
      return wide_to_utf8<rapidjson::UTF32BE<>>(text, first_line);
    case Encoding::utf8:
      break;
  }
  if (const std::size_t valid = valid_utf8_length(text.substr(0, text.find('\0')));
      valid < text.size())
    fail("{}: byte 0x{:02X} is not UTF-8 text; save it as UTF-8, or with a byte-order mark",
         describe_position(text, valid, first_line), bytes[valid]);
  return std::string(text);
}

std::string decode_text(ByteSpan bytes) {
  const auto [encoding, mark_length] = detect_encoding(bytes);
  return to_utf8(bytes.subspan(mark_length), encoding);
}

}  // namespace needle
