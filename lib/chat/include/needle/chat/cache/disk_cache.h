// A folder of results that can be computed again. An entry is checked whenever it is read, so
// whatever has happened to the folder costs time and nothing else.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "needle/formats/bytes.h"

namespace needle::chat {

using Digest = std::array<std::uint64_t, 2>;

// XXH3's 128 bits, of the pieces end to end. It guards against accidents, not against forgery.
Digest digest_of(std::span<const ByteSpan> pieces);
inline Digest digest_of(ByteSpan bytes) { return digest_of(std::span(&bytes, 1)); }

// The content of a cache file, if it is whole and was written for `key`. It is aligned as the file
// is.
std::optional<ByteSpan> cache_entry_content(ByteSpan file, const Digest& key);

class DiskCache {
 public:
  static constexpr std::size_t kUsualBytes = std::size_t{256} << 20;

  // A private folder is made for its owner alone, and is not used if anyone else can write to it.
  // An entry tells of the prompt that it came from, and a forged one would change answers.
  explicit DiskCache(std::filesystem::path folder, std::size_t most_bytes = kUsualBytes,
                     bool is_private = false);

  std::optional<Blob> find(const Digest& key) const;

  // Writes atomically, then removes the least recently used entries while the folder's are over
  // the bound. Failing to write is an Error, as is an entry that alone is over the bound.
  void store(const Digest& key, std::span<const ByteSpan> content) const;

 private:
  std::filesystem::path path_of(const Digest& key) const;
  void trim(const std::filesystem::path& newest) const;

  std::filesystem::path folder_;
  std::size_t most_bytes_;
  bool is_private_;
};

}  // namespace needle::chat
