#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "needle/formats/bytes.h"

namespace needle::hub {

// A download in progress, beside its target. Unlike an AtomicFile it outlasts a failure, so that a
// later run can go on from it. It is also the lock that makes pulls of one file take turns.
class PartialFile {
 public:
  // Makes the target's folder, and waits for any other process that holds the file. It calls
  // `on_wait` before waiting.
  PartialFile(std::filesystem::path target, const std::function<void()>& on_wait);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size() const { return size_; }

  void append(ByteSpan bytes);
  void clear();

  // Replaces the target in one step.
  void commit();

 private:
  bool open_and_lock(const std::function<void()>& on_wait);
  [[noreturn]] void fail_to(std::string_view action) const;

  std::filesystem::path target_;
  std::filesystem::path path_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
  bool committed_ = false;
};

}  // namespace needle::hub
