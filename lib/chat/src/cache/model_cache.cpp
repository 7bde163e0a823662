#include "needle/chat/cache/model_cache.h"

#include <utility>

#include "needle/kernels/kernel_set.h"

namespace needle::chat {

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

Digest ModelDiskCache::key_of(std::string_view kind, const Digest& subject) {
  if (!archive_digest_) {
    const Digest digest = digest_of(model_.archive().bytes());
    model_.archive().expect_unchanged();
    archive_digest_ = digest;
  }
  // Raise this when a kernel's rounding changes, so that a hit gives the same bits as a miss.
  constexpr int kArithmeticRevision = 2;
  const std::string how =
      fmt::format("needle {}.{} on {}, {}: {}\n", NEEDLE_VERSION, kArithmeticRevision,
                  model_.kernels().name, model_.arithmetic().exact ? "exact" : "tuned", kind);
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
    if (warnings_.empty() && !is_implicit_)
      warnings_.push_back(fmt::format("the prefix cache was not written: {}", error.what()));
  }
}

std::vector<std::string> ModelDiskCache::take_warnings() { return std::exchange(warnings_, {}); }

}  // namespace needle::chat
