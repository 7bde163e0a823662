#include "needle/formats/cact/trailer.h"

#include "needle/formats/io/file.h"

namespace needle {
namespace {

constexpr std::string_view kMagic = "NDLTOOLS";
constexpr std::string_view kStyleNames[] = {"verbatim", "vendor", "tidy"};

// Versions 1 and 2 are read, and never written. They hold only tools, under a CRC.
constexpr std::uint32_t kWithoutStyle = 1;
constexpr std::uint32_t kWithDigest = 3;

void append_text(Bytes& out, std::string_view what, std::string_view text, std::size_t most) {
  check_range(fmt::format("the length of {}", what), text.size(), 0, most);
  append_value(out, static_cast<std::uint32_t>(text.size()));
  append_bytes(out, bytes_of(text));
}

std::string_view read_text(ByteReader& reader, std::string_view what, std::size_t most) {
  const std::string name = fmt::format("the length of {}", what);
  const auto length = reader.read<std::uint32_t>(name);
  check_range(name, length, 0, most);
  return text_of(reader.take(length, what));
}

void check_crc(ByteSpan bytes, ByteReader& reader) {
  const std::uint32_t computed = crc32(bytes.first(reader.offset()));
  const auto stored = reader.read<std::uint32_t>("the trailer's checksum");
  if (stored != computed)
    fail("the stored tools are damaged: their checksum is {:08x}, and the trailer says {:08x}",
         computed, stored);
}

}  // namespace

std::string_view to_string(ToolStyle style) { return kStyleNames[static_cast<int>(style)]; }

ToolStyle tool_style_named(std::string_view name) {
  for (const ToolStyle style : {ToolStyle::tidy, ToolStyle::vendor, ToolStyle::verbatim})
    if (name == to_string(style)) return style;
  fail("found '{:.60}'; expected tidy, vendor or verbatim", name);
}

void Trailer::update(const Trailer& later) {
  if (later.tools) {
    tools = later.tools;
    style = later.style;
  }
  for (const auto& [key, value] : later.settings.as_object()) settings.set(key, value);
  for (const auto& [key, value] : later.origin.as_object()) origin.set(key, value);
}

void Trailer::forget_scores() {
  origin.erase("score");
  settings.erase("min_confidence");
}

Bytes make_trailer(ByteSpan body, const Trailer& trailer) {
  const Json record = Json::Object{{"settings", trailer.settings}, {"origin", trailer.origin}};
  Bytes out;
  append_bytes(out, bytes_of(kMagic));
  append_value(out, kWithDigest);
  append_value(out, static_cast<std::uint32_t>(trailer.style));
  append_text(out, "the stored tools", trailer.tools.value_or(""), kMaxTextBytes);
  append_text(out, "the stored settings", record.dump(), Trailer::kMaxRecordBytes);
  const ByteSpan whole[] = {body, out};
  append_value(out, digest_of(whole));
  return out;
}

StoredTrailer read_trailer(ByteSpan bytes) {
  if (!kMagic.starts_with(text_of(bytes).substr(0, kMagic.size())))
    fail(
        "is damaged: found {} more bytes; expected the end of the file, or a trailer that starts "
        "with {}",
        bytes.size(), kMagic);

  ByteReader reader(bytes);
  reader.take(kMagic.size(), "the trailer's magic number");
  StoredTrailer stored{.version = reader.read<std::uint32_t>("the trailer's version")};
  if (stored.version < kWithoutStyle || stored.version > kWithDigest)
    fail(
        "the trailer has version {}; expected {} to {}, so the file is damaged or needs a newer "
        "needle",
        stored.version, kWithoutStyle, kWithDigest);
  Trailer& trailer = stored.content;
  const auto style =
      stored.version == kWithoutStyle ? 0 : reader.read<std::uint32_t>("the tool style");
  check_range("the tool style", style, 0, std::size(kStyleNames) - 1);
  trailer.style = static_cast<ToolStyle>(style);
  const std::string_view tools = read_text(reader, "the stored tools", kMaxTextBytes);
  if (!tools.empty() && tools != "[]") trailer.tools = tools;

  if (stored.version == kWithDigest) {
    const std::string_view text =
        read_text(reader, "the stored settings", Trailer::kMaxRecordBytes);
    within("the stored settings are damaged", [&] {
      const Json record = Json::parse(text);
      trailer.settings = record.at("settings").as_object();
      trailer.origin = record.at("origin").as_object();
    });
    stored.digest = reader.read<Digest>("the digest");
  } else {
    check_crc(bytes, reader);
    trailer.settings.set("tell_date", false);  // the model may have been tuned, and never with one
  }
  if (reader.remaining() != 0)
    fail("{} bytes follow the trailer; expected the end of the file", reader.remaining());
  return stored;
}

}  // namespace needle
