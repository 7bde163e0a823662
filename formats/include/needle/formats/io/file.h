// Files, in and out. file.cpp holds the library's POSIX calls for them.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "needle/formats/bytes.h"

namespace needle {

// The most that is read as one text: a prompt, a tool list, a schema, a line of JSON Lines.
inline constexpr std::size_t kMaxTextBytes = std::size_t{64} << 20;

// What messages call the file.
std::string input_name(const std::filesystem::path& path);

// Maps a regular file, and reads anything else, such as a pipe. "-" is standard input.
// Errors name the file.
Blob map_file(const std::filesystem::path& path);

// A file of at most kMaxTextBytes as UTF-8, however it was saved (see decode_text).
std::string read_text_file(const std::filesystem::path& path);

// A file that appears whole, at commit(), or not at all. Until then whatever was at the path stays
// as it was, even if the process is killed. A device or a pipe is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(ByteSpan bytes);

  // A file that can be made again, and is checked when read, need not wait for the disk.
  enum class Durability { synced, cached };
  void commit(Durability durability = Durability::synced);

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;       // as given, for messages
  std::filesystem::path target_;     // with links followed; empty when written directly
  std::filesystem::path temporary_;  // empty while the file has no name
  int descriptor_ = -1;
};

}  // namespace needle
