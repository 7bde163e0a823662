#include "needle/formats/io/identify.h"

#include <algorithm>

#include "needle/formats/cact/header.h"

namespace needle {
namespace {

using namespace std::string_view_literals;

std::string describe(FileKind kind, ByteSpan bytes) {
  switch (kind) {
    case FileKind::archive:
      return "a .cact archive";
    case FileKind::pickle:
      return "a pickle";
    case FileKind::safetensors:
      return "a safetensors file";
    case FileKind::zip:
      return "a zip file";
    case FileKind::sentencepiece:
      return "a SentencePiece model";
    case FileKind::empty:
      return "empty";
    case FileKind::lfs_pointer:
      return "a Git LFS pointer (`git lfs pull` fetches the file that it stands for)";
    case FileKind::web_page:
      return "a web page";
    case FileKind::json:
      return "JSON text";
    case FileKind::gguf:
      return "a GGUF model";
    case FileKind::gzip:
      return "compressed with gzip";
    case FileKind::npy:
      return "a NumPy array";
    case FileKind::unknown:
      break;
  }
  std::string text = "of an unknown kind, starting with the bytes";
  for (const std::uint8_t byte : bytes.first(std::min<std::size_t>(bytes.size(), 4)))
    text += fmt::format(" {:02x}", byte);
  return text;
}

FileKind identify_text(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (text.starts_with("version https://git-lfs")) return FileKind::lfs_pointer;
  if (text.starts_with("<!") || text.starts_with("<html")) return FileKind::web_page;
  if (text.starts_with('{') || text.starts_with('[')) return FileKind::json;
  return FileKind::unknown;
}

}  // namespace

FileKind identify(ByteSpan bytes) {
  if (bytes.empty()) return FileKind::empty;
  const std::string_view start = text_of(bytes).substr(0, 64);
  if (start.size() >= 4) {
    const auto tag = ByteReader(bytes).read<std::uint32_t>("the tag");
    if (tag >= kRetiredTag && tag <= kLastFutureTag) return FileKind::archive;
  }
  // This comes first, because the header's length may look like any of the marks below.
  if (start.size() > 8 && start.substr(4, 5) == "\0\0\0\0{"sv) return FileKind::safetensors;
  if (start.size() >= 2 && bytes[0] == 0x80 && bytes[1] >= 2 && bytes[1] <= 5)
    return FileKind::pickle;
  if (start.starts_with("PK\3\4")) return FileKind::zip;
  if (start.starts_with("GGUF")) return FileKind::gguf;
  if (start.starts_with("\x1F\x8B")) return FileKind::gzip;
  if (start.starts_with("\x93NUMPY")) return FileKind::npy;
  // Field 1, a piece, and within it field 1, its text.
  if (start.size() >= 4 && bytes[0] == 0x0A && bytes[2] == 0x0A && bytes[3] + 2 <= bytes[1])
    return FileKind::sentencepiece;
  return identify_text(start);
}

FileKind expect_kind(ByteSpan bytes, std::initializer_list<FileKind> wanted,
                     std::string_view expected) {
  const FileKind kind = identify(bytes);
  if (std::ranges::find(wanted, kind) == wanted.end())
    fail("is {}; expected {}", describe(kind, bytes), expected);
  return kind;
}

}  // namespace needle
