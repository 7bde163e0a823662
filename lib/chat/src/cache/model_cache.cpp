#include "needle/chat/cache/model_cache.h"

#include <utility>

#include "needle/kernels/kernel_set.h"

namespace needle::chat {

ModelDiskCache::ModelDiskCache(const Model& model,
                               const std::optional<std::filesystem::path>& folder)
    : model_(model) {
  if (folder) disk_.emplace(*folder);
}

Digest ModelDiskCache::key_of(std::string_view kind, const Digest& subject) {
  if (!archive_digest_) {
    const Digest digest = digest_of(model_.archive().bytes());
    model_.archive().expect_unchanged();
    archive_digest_ = digest;
  }
  const std::string how =
      fmt::format("needle {} on {}, {}: {}\n", NEEDLE_VERSION, model_.kernels().name,
                  model_.arithmetic().exact ? "exact" : "tuned", kind);
  const ByteSpan pieces[] = {bytes_of(how), bytes_of(std::span(*archive_digest_)),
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
    if (warnings_.empty())
      warnings_.push_back(fmt::format("the prefix cache was not written: {}", error.what()));
  }
}

std::vector<std::string> ModelDiskCache::take_warnings() { return std::exchange(warnings_, {}); }

}  // namespace needle::chat
