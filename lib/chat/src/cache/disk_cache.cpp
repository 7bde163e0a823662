#include "needle/chat/cache/disk_cache.h"

#include <algorithm>
#include <vector>

#include <sys/stat.h>
#include <unistd.h>

#include "needle/formats/io/file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace needle::chat {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".needle-cache";

// A cache line, so that the content is aligned.
struct EntryHeader {
  std::array<char, 16> magic{"needle cache 1\n"};
  Digest key{};
  Digest checksum{};
  std::array<std::uint8_t, 16> zeros{};

  bool operator==(const EntryHeader&) const = default;
};
static_assert(sizeof(EntryHeader) == 64);

// Closes a folder of ours that others could only read. If they could write, it may hold forgeries.
bool make_private(const fs::path& folder) {
  struct stat status {};
  if (::stat(folder.c_str(), &status) != 0 || status.st_uid != ::geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return false;
  return (status.st_mode & (S_IRWXG | S_IRWXO)) == 0 || ::chmod(folder.c_str(), S_IRWXU) == 0;
}

}  // namespace

Digest digest_of(std::span<const ByteSpan> pieces) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (const ByteSpan piece : pieces) XXH3_128bits_update(&state, piece.data(), piece.size());
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return {hash.high64, hash.low64};
}

std::optional<ByteSpan> cache_entry_content(ByteSpan file, const Digest& key) {
  if (file.size() < sizeof(EntryHeader)) return std::nullopt;
  const auto header = ByteReader(file).read<EntryHeader>("the header");
  const ByteSpan content = file.subspan(sizeof header);
  if (header != EntryHeader{.key = key, .checksum = digest_of(content)}) return std::nullopt;
  return content;
}

DiskCache::DiskCache(fs::path folder, std::size_t most_bytes, bool is_private)
    : folder_(std::move(folder)), most_bytes_(most_bytes), is_private_(is_private) {}

fs::path DiskCache::path_of(const Digest& key) const {
  return folder_ / fmt::format("{:016x}{:016x}{}", key[0], key[1], kExtension);
}

std::optional<Blob> DiskCache::find(const Digest& key) const {
  if (is_private_ && !make_private(folder_)) return std::nullopt;
  const fs::path path = path_of(key);
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || fs::file_size(path, ignored) > most_bytes_)
    return std::nullopt;
  try {
    const Blob file = copy_if_mapped(map_file(path));  // so that what is checked stays so
    const std::optional<ByteSpan> content = cache_entry_content(file.bytes, key);
    if (!content) return std::nullopt;
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return Blob{*content, file.owner};
  } catch (const Error&) {
    return std::nullopt;  // unreadable, or removed meanwhile
  }
}

void DiskCache::store(const Digest& key, std::span<const ByteSpan> content) const {
  std::size_t size = sizeof(EntryHeader);
  for (const ByteSpan piece : content) size += piece.size();
  if (size > most_bytes_)
    fail("{}: an entry of {} bytes is more than the cache's {}", folder_.string(), size,
         most_bytes_);
  std::error_code error;
  fs::create_directories(is_private_ ? folder_.parent_path() : folder_, error);
  if (error) fail("{}: cannot make the folder: {}", folder_.string(), error.message());
  if (is_private_) {
    ::mkdir(folder_.c_str(), S_IRWXU);  // if this fails, the folder is there or the next step fails
    if (!make_private(folder_)) fail("{}: it is not a private folder", folder_.string());
  }

  // AtomicFile would write through a link, and wait for a pipe's reader.
  const fs::file_status present = fs::symlink_status(path_of(key), error);
  if (fs::is_symlink(present) || fs::is_other(present)) fs::remove(path_of(key), error);

  const EntryHeader header{.key = key, .checksum = digest_of(content)};
  AtomicFile file(path_of(key));
  file.write(bytes_of(std::span(&header, 1)));
  for (const ByteSpan piece : content) file.write(piece);
  file.commit(AtomicFile::Durability::cached);
  trim(path_of(key));
}

// Other processes may be adding and removing entries too, so no failure here means anything.
void DiskCache::trim(const fs::path& newest) const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  constexpr std::uintmax_t kLeastOnDisk = 4096;
  std::vector<Entry> entries;
  std::uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; file != end; file.increment(error)) {
    if (file->path().extension() != kExtension) continue;
    const std::uintmax_t bytes = std::max(file->file_size(error), kLeastOnDisk);
    if (error) continue;
    total += bytes;
    if (file->path() != newest)
      entries.push_back({file->last_write_time(error), bytes, file->path()});
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= most_bytes_) return;
    fs::remove(entry.path, error);
    total -= entry.bytes;
  }
}

}  // namespace needle::chat
