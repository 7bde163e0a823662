#pragma once

#include <cstddef>
#include <memory>
#include <mutex>

#include "needle/chat/cache/disk_cache.h"
#include "needle/chat/cache/lru_cache.h"
#include "needle/chat/toolbox.h"

namespace needle::chat {

// Compiled tool lists for one engine, since requests bring the same ones again and again. Any
// thread may call it, and none waits while another compiles.
class ToolCache {
 public:
  static constexpr std::size_t kUsualBytes = std::size_t{16} << 20;

  explicit ToolCache(std::size_t most_bytes = kUsualBytes) : toolboxes_(most_bytes) {}

  // Null if the list would have to be compiled.
  std::shared_ptr<Toolbox> find(const ToolList& list, const ToolboxOptions& options);
  std::shared_ptr<Toolbox> get(const ToolList& list, const ToolboxOptions& options);

 private:
  std::mutex mutex_;
  LruCache<Digest, std::shared_ptr<Toolbox>> toolboxes_;
};

}  // namespace needle::chat
