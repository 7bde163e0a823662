// Files and the environment, as the operating system has them. src/io/posix and src/io/windows each
// implement this, and everything else is written once, on top of it.
//
// A failure is an Error such as "cannot read: Permission denied". The caller adds the file's name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "needle/formats/bytes.h"

namespace needle::io {

struct FileStatus {
  std::uint64_t size;
  std::int64_t modified;  // in the system's own units, so times can only be compared
  std::int64_t status_changed;
};

// An open file, pipe or terminal. No program that we start inherits it.
class File {
 public:
  // "-" is standard input. A folder is an Error.
  static File to_read(const std::filesystem::path& path);

  // A device or a pipe, to write to. Empty if the path has a regular file, or nothing.
  static std::optional<File> device_at(const std::filesystem::path& path);

  // A file to write and then move over `target`. Until it is moved, it does not outlast the
  // process.
  static File temporary_beside(const std::filesystem::path& target);

  // A file to append to, which is made if it is absent. One process has it at a time: if another
  // does, this calls `on_wait` and waits.
  static File locked(const std::filesystem::path& path, const std::function<void()>& on_wait);

  File(File&& other) noexcept
      : handle_(std::exchange(other.handle_, -1)),
        name_(std::move(other.name_)),
        is_temporary_(std::exchange(other.is_temporary_, false)) {}
  ~File();

  FileStatus status() const;
  // 0 unless it is a regular file that is read from its start.
  std::size_t known_size() const;

  // Whether read() would return at once.
  bool has_input() const;
  // These wait for a byte, and return how many they read, which is 0 only at the end.
  std::size_t read(std::span<std::uint8_t> buffer) const;
  std::size_t read_at(std::uint64_t offset, std::span<std::uint8_t> buffer) const;

  void write(ByteSpan bytes) const;
  void clear() const;
  void sync() const;
  // For a temporary or a locked file. It replaces `target` in one step, and readers of the old
  // file go on reading that.
  void move_to(const std::filesystem::path& target);

 private:
  friend class MappedPages;
  explicit File(int handle) : handle_(handle) {}

  int handle_;                  // a descriptor or a HANDLE, which also has 32 bits; -1 for none
  std::filesystem::path name_;  // that POSIX needs, to rename or remove the file
  bool is_temporary_ = false;
};

// The first `size` bytes of a regular file, mapped to be read.
class MappedPages {
 public:
  MappedPages(const File& file, std::size_t size);
  MappedPages(const MappedPages&) = delete;
  MappedPages& operator=(const MappedPages&) = delete;
  ~MappedPages();

  ByteSpan bytes() const { return bytes_; }

  // Whether a read went past the end of a file that had been cut short. All the bytes are then
  // zero.
  bool has_faulted() const;

  // Lets the system take back the resident pages that lie within this part.
  void release(ByteSpan part) const;

  void expect_scattered_reads(ByteSpan part) const;

  struct Guard;

 private:
  ByteSpan bytes_;
  Guard* guard_ = nullptr;
};

// Whether standard input was redirected from this file.
bool is_standard_input(const std::filesystem::path& path);

// Makes a folder that is this user's alone, if nothing is at the path.
void make_private_folder(const std::filesystem::path& folder);

// Whether the folder is this user's alone. One that others could only read is closed to them now.
bool keep_private(const std::filesystem::path& folder);

// In UTF-8. Empty if it is unset.
std::optional<std::string> environment_variable(const char* name);

// HOME, or on Windows USERPROFILE. It is "" if that is unset.
std::string home_folder();

}  // namespace needle::io
