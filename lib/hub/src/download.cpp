#include "needle/hub/download.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>
#include <system_error>
#include <utility>

#include "client.h"
#include "needle/formats/bytes.h"
#include "needle/formats/io/file.h"
#include "needle/formats/io/identify.h"
#include "needle/formats/text/ascii.h"

namespace needle::hub {
namespace {

namespace fs = std::filesystem;

// A download in progress, beside its target. Unlike an AtomicFile it outlasts a failure, so that a
// later run can go on from it. It is also the lock that makes pulls of one file take turns.
class PartialFile {
 public:
  // Makes the target's folder, and waits for any other process that holds the file. It calls
  // `on_wait` before waiting.
  PartialFile(fs::path target, const std::function<void()>& on_wait);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  const fs::path& path() const { return path_; }
  std::uint64_t size() const { return size_; }

  void append(ByteSpan bytes);
  void clear();

  // Replaces the target in one step.
  void commit();

 private:
  io::File lock(const std::function<void()>& on_wait) const;

  fs::path target_;
  fs::path path_;
  io::File file_;
  std::uint64_t size_ = file_.status().size;
  bool committed_ = false;
};

PartialFile::PartialFile(fs::path target, const std::function<void()>& on_wait)
    : target_(std::move(target)), path_(target_.string() + ".partial"), file_(lock(on_wait)) {}

PartialFile::~PartialFile() {
  std::error_code ignored;
  if (!committed_ && fs::file_size(path_, ignored) == 0) fs::remove(path_, ignored);
}

io::File PartialFile::lock(const std::function<void()>& on_wait) const {
  std::error_code error;
  fs::create_directories(target_.parent_path(), error);
  if (error)
    fail("{}: cannot make the folder: {}", target_.parent_path().string(), error.message());
  return within(path_.string(), [&] { return io::File::locked(path_, on_wait); });
}

void PartialFile::append(ByteSpan bytes) {
  within(path_.string(), [&] { file_.write(bytes); });
  size_ += bytes.size();
}

void PartialFile::clear() {
  within(path_.string(), [&] { file_.clear(); });
  size_ = 0;
}

void PartialFile::commit() {
  within(target_.string(), [&] {
    file_.sync();
    file_.move_to(target_);
  });
  committed_ = true;
}

constexpr int kMaxConnections = 5;
constexpr int kRetriesWithACopy = 2;  // a long wait is not worth it when there is a file to use
constexpr long kPartialContent = 206;

bool holds(const fs::path& path, const std::optional<Checksum>& expected) {
  std::error_code absent;
  return expected && fs::is_regular_file(path, absent) &&
         expected->of(map_file(path).bytes) == expected;
}

// What every step of one file's download needs.
struct Transfer {
  const Client& client;
  const HubFile& file;
  const FileFacts& facts;
  const DownloadEvents& events;
};

// Appends what one connection brings.
void receive(const Transfer& transfer, PartialFile& partial) {
  std::optional<std::uint64_t> size = transfer.facts.size;
  bool is_first_piece = true;
  transfer.client.fetch(
      transfer.file, partial.size(), [&](const Response& response, ByteSpan piece) {
        if (std::exchange(is_first_piece, false)) {
          if (response.status != kPartialContent) partial.clear();
          if (const auto length = response.number("content-length"); length && !size)
            size = partial.size() + *length;
        }
        if (size && partial.size() + piece.size() > *size) {
          partial.clear();
          fail("the server sends more than the {} bytes that it announced", *size);
        }
        partial.append(piece);
        if (size)
          transfer.events.progress(static_cast<double>(partial.size()) /
                                   static_cast<double>(*size));
      });
}

// Reconnects if a connection breaks, as long as each one brings some new bytes.
void receive_rest(const Transfer& transfer, PartialFile& partial) {
  for (int connection = 1;; ++connection) {
    const std::uint64_t before = partial.size();
    try {
      return receive(transfer, partial);
    } catch (const ConnectionError& error) {
      if (partial.size() <= before || connection == kMaxConnections) {
        if (partial.size() == 0) throw;
        if (!transfer.facts.checksum) {
          partial.clear();
          throw Error(error.what());  // the hub is up, so this is no reason to use an old copy
        }
        fail("{}; pull again to go on from byte {}", error.what(), partial.size());
      }
      transfer.events.detail(
          fmt::format("{}; going on from byte {}", error.what(), partial.size()));
    }
  }
}

// Starts from byte 0: with no checksum, a partial file of an older version could not be detected.
void receive_unchecked(const Transfer& transfer, PartialFile& partial) {
  partial.clear();
  receive_rest(transfer, partial);
  if (const std::uint64_t found = partial.size(); found != transfer.facts.size.value_or(found)) {
    partial.clear();
    fail("the download has {} bytes; expected {}", found, *transfer.facts.size);
  }
  if (identify(map_file(partial.path()).bytes) == FileKind::web_page &&
      !transfer.file.path.ends_with(".html")) {
    partial.clear();
    fail("the download is a web page; check HF_ENDPOINT and any proxy");
  }
  transfer.events.warning(fmt::format(
      "{} is not verified: the server's ETag is no SHA-256 or Git blob id", transfer.file.path));
}

void complete(const Transfer& transfer, PartialFile& partial) {
  if (!transfer.facts.checksum) return receive_unchecked(transfer, partial);
  if (partial.size() > 0) {
    transfer.events.detail(fmt::format("going on from byte {}", partial.size()));
    receive_rest(transfer, partial);
    if (holds(partial.path(), transfer.facts.checksum)) return;
    partial.clear();  // it was the start of an older version, or damaged
  }
  receive_rest(transfer, partial);
  const Checksum found = transfer.facts.checksum->of(map_file(partial.path()).bytes);
  if (found == transfer.facts.checksum) return;
  partial.clear();
  fail("the download has checksum {}; expected {}", found.hex(), transfer.facts.checksum->hex());
}

// Where Hugging Face's cache has the files of a revision, if it does. Upstream's package leaves the
// archive there under the commit that it pins.
fs::path hub_snapshot(const HubFile& file) {
  const fs::path folder = hub_cache_folder(file.repository);
  if (folder.empty()) return {};
  std::error_code absent;
  const fs::path reference = folder / "refs" / file.revision;
  const fs::path named =
      folder / "snapshots" /
      (fs::is_regular_file(reference, absent) ? std::string(trimmed(read_text_file(reference)))
                                              : file.revision);
  const bool may_be_pinned = file.revision == "main" && !fs::exists(named / file.path, absent);
  return may_be_pinned ? folder / "snapshots" / kPinnedRevision : named;
}

// A file there links to a blob that is named by its checksum, except where there are no links. With
// `expected`, only a file that has that checksum will do.
std::optional<fs::path> in_hub_cache(const HubFile& file, const std::optional<Checksum>& expected) {
  const fs::path snapshot = hub_snapshot(file);
  if (snapshot.empty()) return std::nullopt;
  if (expected) {
    for (const fs::path& path :
         {hub_cache_folder(file.repository) / "blobs" / expected->hex(), snapshot / file.path})
      if (holds(path, expected)) return path;
    return std::nullopt;
  }
  std::error_code absent;
  fs::path path = fs::canonical(snapshot / file.path, absent);
  const std::optional<Checksum> named = Checksum::from_etag(path.filename().string());
  if (named ? holds(path, named) : fs::is_regular_file(path, absent)) return path;
  return std::nullopt;
}

PartialFile lock_for(const fs::path& target, const DownloadEvents& events) {
  return {target, [&] { events.status("waiting for another pull of " + target.string()); }};
}

void copy_into(PartialFile& partial, const fs::path& from) {
  partial.clear();
  read_in_pieces(map_file(from), [&](ByteSpan piece) { partial.append(piece); });
}

// Whatever was tuned or scored on a model depends on it, so an older one is kept.
void replace(PartialFile& partial, const fs::path& target, const DownloadEvents& events) {
  std::error_code absent;
  const bool differs = fs::is_regular_file(target, absent) &&
                       !std::ranges::equal(map_file(target).bytes, map_file(partial.path()).bytes);
  const std::string previous = target.string() + ".previous";
  if (differs) write_file(previous, map_file(target).bytes);
  partial.commit();
  if (differs)
    events.warning(fmt::format("{} has changed; the copy that was there is now {}",
                               target.filename().string(), previous));
}

void bring_up_to_date(const Transfer& transfer, const fs::path& target, const std::string& name) {
  const DownloadEvents& events = transfer.events;
  const std::optional<Checksum>& checksum = transfer.facts.checksum;
  if (holds(target, checksum)) return events.status(name + " is up to date");
  PartialFile partial = lock_for(target, events);
  if (holds(target, checksum)) return;  // another pull held the lock, and finished
  const std::optional<fs::path> cached =
      checksum ? in_hub_cache(transfer.file, checksum) : std::nullopt;
  if (cached)
    copy_into(partial, *cached);
  else
    complete(transfer, partial);
  replace(partial, target, events);
  events.status(fmt::format("pulled {} ({} bytes){}", name, partial.size(),
                            cached ? " from Hugging Face's cache" : ""));
}

// Without the hub. Returns whether there is a copy in the store, or now is.
bool find_copy(const HubFile& file, const fs::path& target, const DownloadEvents& events) {
  std::error_code absent;
  if (fs::is_regular_file(target, absent)) return true;
  const std::optional<fs::path> cached = in_hub_cache(file, std::nullopt);
  if (!cached) return false;
  PartialFile partial = lock_for(target, events);
  copy_into(partial, *cached);
  replace(partial, target, events);
  return true;
}

// Those of the first cache that has any of the repository's files.
std::vector<std::string> cached_paths(const HubFile& repository) {
  std::vector<std::string> paths;
  std::error_code absent;
  for (const fs::path& folder : {store_path(repository), hub_snapshot(repository)}) {
    for (const fs::path& path : fs::recursive_directory_iterator(folder, absent))
      paths.push_back(path.lexically_relative(folder).generic_string());
    if (!paths.empty()) break;
  }
  return paths;
}

}  // namespace

fs::path download(const HubFile& file, const DownloadEvents& events) {
  const std::string name = file.repository + "/" + file.path;
  fs::path target = store_path(file);
  if (is_offline()) {
    if (!find_copy(file, target, events))
      throw NoSuchFile(name + ": is not in the cache, and HF_HUB_OFFLINE is set");
    events.status(name + " is taken from the cache, as HF_HUB_OFFLINE is set");
    return target;
  }

  const Client client(events);
  std::error_code absent;
  const bool has_copy =
      fs::is_regular_file(target, absent) || fs::exists(hub_snapshot(file) / file.path, absent);
  within(name, [&] {
    try {
      const FileFacts facts =
          client.describe(file, has_copy ? kRetriesWithACopy : Client::kRetries);
      bring_up_to_date({client, file, facts, events}, target, name);
    } catch (const Unavailable& error) {
      if (!find_copy(file, target, events)) throw;
      events.warning(
          fmt::format("the cached {} is kept, and may be out of date: {}", name, error.what()));
    }
  });
  return target;
}

HubFile only_archive(HubFile repository, const DownloadEvents& events) {
  constexpr std::size_t kMostNamed = 5;
  repository.path.clear();
  std::vector<std::string> paths = within(repository.repository, [&] {
    try {
      return is_offline() ? cached_paths(repository) : Client(events).list(repository);
    } catch (const Unavailable&) {
      if (cached_paths(repository).empty()) throw;
      return cached_paths(repository);
    }
  });
  std::erase_if(paths, [](const std::string& path) { return !path.ends_with(".cact"); });
  if (paths.size() == 1) return {repository.repository, paths.front(), repository.revision};
  std::string some;
  for (std::size_t i = 0; i < std::min(paths.size(), kMostNamed); ++i)
    some += (i == 0 ? ", such as " : " or ") + paths[i];
  fail("{0}: has {1} .cact files{2}; name a file as {0}/FILE{3}", repository.repository,
       paths.size(), is_offline() ? " in the cache" : "", some);
}

std::string sha256_of(const fs::path& path) { return sha256(map_file(path).bytes); }

}  // namespace needle::hub
