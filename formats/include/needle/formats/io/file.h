// Reading and writing whole files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <type_traits>

#include "needle/formats/bytes.h"
#include "needle/formats/io/system.h"

namespace needle {

// The most that is read as one text: a prompt, a tool list, a schema, a line of JSON Lines.
inline constexpr std::size_t kMaxTextBytes = std::size_t{64} << 20;

// What messages call the file.
std::string input_name(const std::filesystem::path& path);

// Maps a regular file, and reads anything else, such as a pipe. "-" is standard input.
// Errors name the file.
//
// If a mapped file is overwritten in place, its bytes change under the reader, or turn to zeros if
// it is cut short. So check with expect_unchanged() after reading and before using the result.
Blob map_file(const std::filesystem::path& path);

// An Error that names the file, if it has been written to since it was mapped. Removing it, or
// renaming another over it, is no change. `file` may be a part of what map_file() returned; bytes
// in memory always pass. It costs one system call.
void expect_unchanged(const Blob& file);

// Returns body(), which reads the file. If the file has changed, that Error replaces the body's
// result or its own Error, as either may come from the wrong bytes.
template <typename Body>
auto while_unchanged(const Blob& file, const Body& body) -> decltype(body()) {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      expect_unchanged(file);
    } else {
      auto result = body();
      expect_unchanged(file);
      return result;
    }
  } catch (const Error&) {
    expect_unchanged(file);
    throw;
  }
}

// Visits all the bytes in order. A mapped file is read through a small buffer, which is quicker
// than making its pages resident.
void read_in_pieces(const Blob& file, const std::function<void(ByteSpan)>& visit);

// Lets the system take back the resident pages that lie within this part of a mapped file. Reading
// them again still works. Bytes in memory are left alone.
void release_pages(const Blob& part);

// Tells the system that this part of a mapped file will be read in no order. A read there then
// makes nothing around the part resident, where Linux would map up to 2 MiB at once.
void expect_scattered_reads(const Blob& part);

// The same bytes in memory, where no later change to the file reaches them.
Blob copy_if_mapped(const Blob& file);

// A file of at most kMaxTextBytes as UTF-8, however it was saved (see decode_text).
std::string read_text_file(const std::filesystem::path& path);

// A file that appears whole, at commit(), or not at all. Until then whatever was at the path stays
// as it was, even if the process is killed. A device or a pipe is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);

  void write(ByteSpan bytes);

  // A file that can be made again, and is checked when read, need not wait for the disk.
  enum class Durability { synced, cached };
  void commit(Durability durability = Durability::synced);

 private:
  io::File open(const std::filesystem::path& path);

  std::string name_;              // as given, for messages
  std::filesystem::path target_;  // with links followed; empty when written directly
  io::File file_;
};

// As one AtomicFile.
void write_file(const std::filesystem::path& path, ByteSpan bytes);

}  // namespace needle
