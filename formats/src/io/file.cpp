#include "needle/formats/io/file.h"

#include <cerrno>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/descriptor.h"
#include "needle/formats/text/unicode.h"

namespace needle {
namespace {

namespace fs = std::filesystem;

// A stream has to be held in memory, which a mapped file does not.
constexpr std::size_t kMaxStreamBytes = std::size_t{512} << 20;

struct InputFile {
  explicit InputFile(const fs::path& path)
      : descriptor(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                               : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor.get() < 0) fail("cannot open: {}", io::last_error());
    if (::fstat(descriptor.get(), &status) != 0) fail("cannot read: {}", io::last_error());
    if (S_ISDIR(status.st_mode)) fail("is a folder; expected a file");
  }

  // 0 unless it is a regular file that is read from its start.
  std::size_t known_size() const {
    const bool is_whole = S_ISREG(status.st_mode) && ::lseek(descriptor.get(), 0, SEEK_CUR) == 0;
    return is_whole ? static_cast<std::size_t>(status.st_size) : 0;
  }

  Bytes read(std::size_t most) const {
    const std::size_t size = known_size();
    if (size > most) fail("is {} bytes; the limit is {} MiB", size, most >> 20);
    Bytes content;
    content.reserve(size);
    Bytes block(std::size_t{1} << 16);
    for (;;) {
      const ssize_t count = ::read(descriptor.get(), block.data(), block.size());
      if (count == 0) return content;
      if (count < 0 && (errno == EINTR || errno == EAGAIN)) {
        pollfd input{descriptor.get(), POLLIN, 0};  // standard input may be non-blocking
        ::poll(&input, 1, -1);
        continue;
      }
      if (count < 0) fail("cannot read: {}", io::last_error());
      if (content.size() + count > most) fail("is longer than the limit of {} MiB", most >> 20);
      // Untouched pages cost nothing, and doubling would copy and fault in a long stream twice.
      if (size == 0 && content.size() > most / 16) content.reserve(most);
      append_bytes(content, ByteSpan(block).first(count));
    }
  }

  io::Descriptor descriptor;
  struct stat status {};
};

}  // namespace

std::string input_name(const fs::path& path) {
  if (path.empty()) return "''";
  return path == "-" ? "standard input" : path.string();
}

Blob map_file(const fs::path& path) {
  const std::string name = input_name(path);
  return within(name, [&] {
    InputFile file(path);
    if (file.known_size() == 0) return Blob::owning(file.read(kMaxStreamBytes));
    return io::map_descriptor(std::move(file.descriptor), file.status, name);
  });
}

std::string read_text_file(const fs::path& path) {
  return within(input_name(path), [&] { return decode_text(InputFile(path).read(kMaxTextBytes)); });
}

}  // namespace needle
