// A folder of results that can be computed again. An entry is checked whenever it is read, so
// whatever has happened to the folder costs time and nothing else.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/engine.h"
#include "needle/formats/digest.h"
#include "needle/model/model.h"

namespace needle::chat {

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

// What one model has computed, in a folder that other processes and other models may share.
class ModelDiskCache {
 public:
  // With no folder it keeps nothing. The model must outlive this.
  ModelDiskCache(const Model& model, const EngineOptions& options);

  // Whether the result of reading so many tokens should be looked for here, and stored.
  bool is_worth_using(std::size_t tokens) const;

  // An entry belongs to the archive's content, the program's version, the arithmetic, `kind` and
  // `subject`.
  std::optional<Blob> find(std::string_view kind, const Digest& subject);
  void store(std::string_view kind, const Digest& subject, std::span<const ByteSpan> content);

  // Failures to write since the last call. They lose nothing but time.
  std::vector<std::string> take_warnings();

 private:
  Digest key_of(std::string_view kind, const Digest& subject) const;

  const Model& model_;
  bool is_implicit_;
  std::optional<DiskCache> disk_;
  std::vector<std::string> warnings_;
};

}  // namespace needle::chat
