#include "needle/formats/cact/trailer.h"

#include "needle/formats/digest.h"
#include "needle/formats/io/file.h"

namespace needle {
namespace {

constexpr std::string_view kMagic = "NDLTOOLS";
constexpr std::string_view kStyleNames[] = {"verbatim", "vendor", "tidy"};

// Version 1 has no style, and means verbatim. It is read, and never written.
constexpr std::uint32_t kWithoutStyle = 1;
constexpr std::uint32_t kWithStyle = 2;

}  // namespace

std::string_view to_string(ToolStyle style) { return kStyleNames[static_cast<int>(style)]; }

ToolStyle tool_style_named(std::string_view name) {
  for (const ToolStyle style : {ToolStyle::tidy, ToolStyle::vendor, ToolStyle::verbatim})
    if (name == to_string(style)) return style;
  fail("found '{:.60}'; expected tidy, vendor or verbatim", name);
}

Bytes make_trailer(std::string_view tools, ToolStyle style) {
  check_range("the length of the tool list", tools.size(), 0, kMaxTextBytes);
  Bytes out;
  append_bytes(out, bytes_of(kMagic));
  append_value(out, kWithStyle);
  append_value(out, static_cast<std::uint32_t>(style));
  append_value(out, static_cast<std::uint32_t>(tools.size()));
  append_bytes(out, bytes_of(tools));
  append_value(out, crc32(out));
  return out;
}

Trailer read_trailer(ByteSpan bytes) {
  if (!kMagic.starts_with(text_of(bytes).substr(0, kMagic.size())))
    fail("found {} more bytes; expected the end of the file, or a trailer that starts with {}",
         bytes.size(), kMagic);

  ByteReader reader(bytes);
  reader.take(kMagic.size(), "the trailer's magic number");
  const auto version = reader.read<std::uint32_t>("the trailer's version");
  if (version != kWithoutStyle && version != kWithStyle)
    fail("the trailer has version {}; expected {} or {}", version, kWithoutStyle, kWithStyle);
  const auto style = version == kWithStyle ? reader.read<std::uint32_t>("the tool style") : 0;
  check_range("the tool style", style, 0, std::size(kStyleNames) - 1);
  const auto length = reader.read<std::uint32_t>("the trailer's length");
  check_range("the length of the stored tools", length, 0, kMaxTextBytes);
  const ByteSpan tools = reader.take(length, "the stored tool list");

  const std::uint32_t computed = crc32(bytes.first(reader.offset()));
  const auto stored = reader.read<std::uint32_t>("the trailer's checksum");
  if (stored != computed)
    fail("the stored tools are damaged: their checksum is {:08x}, and the trailer says {:08x}",
         computed, stored);
  if (reader.remaining() != 0)
    fail("{} bytes follow the trailer; expected the end of the file", reader.remaining());
  return {text_of(tools), static_cast<ToolStyle>(style)};
}

}  // namespace needle
