#include "disk_cache.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "needle/formats/io/file.h"
#include "needle/kernels/kernel_set.h"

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

}  // namespace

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
  return folder_ / fmt::format("{}{}", to_hex(key), kExtension);
}

std::optional<Blob> DiskCache::find(const Digest& key) const {
  // If others could write there, it may hold forgeries.
  if (is_private_ && !io::keep_private(folder_)) return std::nullopt;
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
    io::make_private_folder(folder_);
    if (!io::keep_private(folder_)) fail("{}: it is not a private folder", folder_.string());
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

ModelDiskCache::ModelDiskCache(const Model& model, const EngineOptions& options)
    : model_(model), is_implicit_(options.prefix_cache_is_implicit) {
  // Exact arithmetic rounds differently at each chunk size, so an entry could carry another run's.
  if (options.prefix_cache && !(is_implicit_ && model.arithmetic().exact))
    disk_.emplace(*options.prefix_cache, DiskCache::kUsualBytes, is_implicit_);
}

// Finding an entry starts with hashing the archive, which takes as long as reading 10 to 20 tokens.
// A model as small as the demo reads hundreds in the time that it takes to store them.
bool ModelDiskCache::is_worth_using(std::size_t tokens) const {
  constexpr std::size_t kLeastTokens = 32;
  constexpr std::size_t kLeastArchiveBytes = std::size_t{2} << 20;
  return disk_ && (!is_implicit_ || (tokens >= kLeastTokens &&
                                     model_.archive().bytes().size() >= kLeastArchiveBytes));
}

Digest ModelDiskCache::key_of(std::string_view kind, const Digest& subject) const {
  // Raise this when a kernel's rounding changes, so that a hit gives the same bits as a miss.
  constexpr int kArithmeticRevision = 3;
  const std::string how =
      fmt::format("needle {}.{} on {}, {}: {}\n", NEEDLE_VERSION, kArithmeticRevision,
                  model_.kernels().name, model_.arithmetic().exact ? "exact" : "tuned", kind);
  const ByteSpan pieces[] = {bytes_of(how), bytes_of(std::span(model_.archive().digest())),
                             bytes_of(std::span(subject))};
  return digest_of(pieces);
}

std::optional<Blob> ModelDiskCache::find(std::string_view kind, const Digest& subject) {
  return disk_ ? disk_->find(key_of(kind, subject)) : std::nullopt;
}

void ModelDiskCache::store(std::string_view kind, const Digest& subject,
                           std::span<const ByteSpan> content) {
  try {
    if (disk_) disk_->store(key_of(kind, subject), content);
  } catch (const Error& error) {
    if (warnings_.empty() && !is_implicit_)
      warnings_.push_back(fmt::format("the prefix cache was not written: {}", error.what()));
  }
}

std::vector<std::string> ModelDiskCache::take_warnings() { return std::exchange(warnings_, {}); }

}  // namespace needle::chat
