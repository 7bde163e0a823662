#include "needle/formats/io/file.h"

#include "io/mapping.h"
#include "needle/formats/text/unicode.h"

namespace needle {
namespace {

namespace fs = std::filesystem;

// A stream has to be held in memory, which a mapped file does not.
constexpr std::size_t kMaxStreamBytes = std::size_t{512} << 20;

Bytes read_to_end(const io::File& file, std::size_t most) {
  const std::size_t size = file.known_size();
  if (size > most) fail("is {} bytes; the limit is {} MiB", size, most >> 20);
  Bytes content;
  content.reserve(size);
  Bytes block(std::size_t{1} << 16);
  while (const std::size_t count = file.read(block)) {
    if (content.size() + count > most) fail("is longer than the limit of {} MiB", most >> 20);
    // Untouched pages cost nothing, and doubling would copy and fault in a long stream twice.
    if (size == 0 && content.size() > most / 16) content.reserve(most);
    append_bytes(content, ByteSpan(block).first(count));
  }
  return content;
}

}  // namespace

std::string input_name(const fs::path& path) {
  if (path.empty()) return "''";
  return path == "-" ? "standard input" : path.string();
}

Blob map_file(const fs::path& path) {
  const std::string name = input_name(path);
  return within(name, [&] {
    io::File file = io::File::to_read(path);
    if (file.known_size() == 0) return Blob::owning(read_to_end(file, kMaxStreamBytes));
    return io::map_whole(std::move(file), name);
  });
}

std::string read_text_file(const fs::path& path) {
  return within(input_name(path),
                [&] { return decode_text(read_to_end(io::File::to_read(path), kMaxTextBytes)); });
}

AtomicFile::AtomicFile(const fs::path& path)
    : name_(path.string()), file_(within(name_, [&] { return open(path); })) {}

io::File AtomicFile::open(const fs::path& path) {
  if (std::optional<io::File> device = io::File::device_at(path)) return std::move(*device);
  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) fail("cannot write: {}", error.message());
  return io::File::temporary_beside(target_);
}

void AtomicFile::write(ByteSpan bytes) {
  within(name_, [&] { file_.write(bytes); });
}

void AtomicFile::commit(Durability durability) {
  if (target_.empty()) return;
  within(name_, [&] {
    if (durability == Durability::synced) file_.sync();
    file_.move_to(target_);
  });
}

void write_file(const fs::path& path, ByteSpan bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace needle
