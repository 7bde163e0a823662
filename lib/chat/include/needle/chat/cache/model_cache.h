// What one model has computed, in a folder that other processes and other models may share.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "needle/chat/cache/disk_cache.h"
#include "needle/chat/engine.h"
#include "needle/model/model.h"

namespace needle::chat {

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
  Digest key_of(std::string_view kind, const Digest& subject);

  const Model& model_;
  bool is_implicit_;
  std::optional<DiskCache> disk_;
  std::optional<Digest> archive_digest_;
  std::vector<std::string> warnings_;
};

}  // namespace needle::chat
