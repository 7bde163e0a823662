#include "hub/download.h"

#include <utility>

#include <spdlog/spdlog.h>

#include "hub/partial_file.h"
#include "needle/formats/io/file.h"
#include "output/console.h"

namespace needle::cli::hub {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxConnections = 5;
constexpr long kPartialContent = 206;

bool holds(const fs::path& path, const std::optional<Checksum>& expected) {
  std::error_code absent;
  return expected && fs::is_regular_file(path, absent) &&
         expected->of(map_file(path).bytes) == expected;
}

// Appends what one connection brings.
void receive(const Client& client, const HubFile& file, const FileFacts& facts,
             PartialFile& partial) {
  ProgressBar bar(printable(file.path));
  std::optional<std::uint64_t> size = facts.size;
  bool is_first_piece = true;
  client.fetch(file, partial.size(), [&](const Response& response, ByteSpan piece) {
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
    if (size) bar.show(static_cast<double>(partial.size()) / static_cast<double>(*size));
  });
}

// A connection that breaks after bringing something is worth another.
void receive_rest(const Client& client, const HubFile& file, const FileFacts& facts,
                  PartialFile& partial) {
  for (int connection = 1;; ++connection) {
    const std::uint64_t before = partial.size();
    try {
      return receive(client, file, facts, partial);
    } catch (const ConnectionError& error) {
      if (partial.size() <= before || connection == kMaxConnections) {
        if (!facts.checksum) partial.clear();
        if (partial.size() == 0) throw;
        fail("{}; pull again to go on from byte {}", error.what(), partial.size());
      }
      spdlog::debug("{}; going on from byte {}", error.what(), partial.size());
    }
  }
}

// With no checksum, nothing would show that a leftover is the start of another version.
void receive_unchecked(const Client& client, const HubFile& file, const FileFacts& facts,
                       PartialFile& partial) {
  partial.clear();
  receive_rest(client, file, facts, partial);
  if (const std::uint64_t found = partial.size(); found != facts.size.value_or(found)) {
    partial.clear();
    fail("the download has {} bytes; expected {}", found, *facts.size);
  }
  spdlog::warn("{} is not verified: the server's ETag is no SHA-256 or Git blob id", file.path);
}

void complete(const Client& client, const HubFile& file, const FileFacts& facts,
              PartialFile& partial) {
  if (!facts.checksum) return receive_unchecked(client, file, facts, partial);
  if (partial.size() > 0) {
    spdlog::debug("going on from byte {}", partial.size());
    receive_rest(client, file, facts, partial);
    if (holds(partial.path(), facts.checksum)) return;
    partial.clear();  // it was the start of an older version, or damaged
  }
  receive_rest(client, file, facts, partial);
  const Checksum found = facts.checksum->of(map_file(partial.path()).bytes);
  if (found == facts.checksum) return;
  partial.clear();
  fail("the download has checksum {}; expected {}", found.hex(), facts.checksum->hex());
}

}  // namespace

fs::path download(const Client& client, const HubFile& file) {
  const std::string name = file.repository + "/" + file.path;
  fs::path target = store_path(file);
  within(name, [&] {
    const FileFacts facts = client.describe(file);
    if (holds(target, facts.checksum)) return spdlog::info("{} is up to date", name);
    PartialFile partial(target);
    if (holds(target, facts.checksum)) return;  // another pull held the lock, and finished
    complete(client, file, facts, partial);
    partial.commit();
    spdlog::info("pulled {} ({} bytes)", name, partial.size());
  });
  return target;
}

}  // namespace needle::cli::hub
