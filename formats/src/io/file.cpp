#include "needle/formats/io/file.h"

#include <atomic>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "needle/formats/text/unicode.h"

namespace needle {
namespace {

namespace fs = std::filesystem;

// A stream has to be held in memory, which a mapped file does not.
constexpr std::size_t kMaxStreamBytes = std::size_t{512} << 20;

std::string last_error() { return std::generic_category().message(errno); }

class Input {
 public:
  explicit Input(const fs::path& path)
      : descriptor_(path == "-" ? ::dup(STDIN_FILENO)
                                : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) fail("cannot open: {}", last_error());
  }
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input() { ::close(descriptor_); }

  Blob load(std::size_t most_mapped, std::size_t most_read) const {
    struct stat status {};
    if (::fstat(descriptor_, &status) != 0) fail("cannot read: {}", last_error());
    if (S_ISDIR(status.st_mode)) fail("is a folder; expected a file");
    const auto size = static_cast<std::size_t>(status.st_size);
    const bool mappable =
        S_ISREG(status.st_mode) && size > 0 && ::lseek(descriptor_, 0, SEEK_CUR) == 0;
    if (!mappable) return Blob::owning(read(most_read));
    if (size > most_mapped) fail("is {} bytes; the limit is {} MiB", size, most_mapped >> 20);

    void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (address == MAP_FAILED) fail("cannot map {} bytes: {}", size, last_error());
    return {{static_cast<const std::uint8_t*>(address), size},
            std::shared_ptr<void>(address, [size](void* mapped) { ::munmap(mapped, size); })};
  }

 private:
  Bytes read(std::size_t most) const {
    Bytes content;
    Bytes block(std::size_t{1} << 16);
    for (;;) {
      pollfd input{descriptor_, POLLIN, 0};  // standard input may be non-blocking
      ::poll(&input, 1, -1);
      const ssize_t count = ::read(descriptor_, block.data(), block.size());
      if (count == 0) return content;
      if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
      if (count < 0) fail("cannot read: {}", last_error());
      if (content.size() + count > most) fail("is longer than the limit of {} MiB", most >> 20);
      // Untouched pages cost nothing, and doubling would copy and fault in a long stream twice.
      if (content.size() > most / 16) content.reserve(most);
      append_bytes(content, ByteSpan(block).first(count));
    }
  }

  int descriptor_;
};

fs::path temporary_beside(const fs::path& target) {
  static std::atomic<unsigned> serial;
  return target.parent_path() / fmt::format(".needle-{}-{}.tmp", ::getpid(), serial++);
}

// A file with no name vanishes with the process. Returns -1 where the system has no such files.
int open_unnamed([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  if (::access("/proc/self/fd", X_OK) == 0)
    return ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
#endif
  return -1;
}

}  // namespace

std::string input_name(const fs::path& path) {
  if (path.empty()) return "''";
  return path == "-" ? "standard input" : path.string();
}

Blob map_file(const fs::path& path) {
  return within(input_name(path), [&] { return Input(path).load(SIZE_MAX, kMaxStreamBytes); });
}

std::string read_text_file(const fs::path& path) {
  return within(input_name(path),
                [&] { return decode_text(Input(path).load(kMaxTextBytes, kMaxTextBytes).bytes); });
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  struct stat existing {};
  const bool exists = ::stat(path_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_to_write();
    return;
  }

  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path_, error), error);
  if (error) fail("{}: cannot write: {}", path_.string(), error.message());
  descriptor_ = open_unnamed(target_.parent_path());
  if (descriptor_ < 0) {
    temporary_ = temporary_beside(target_);
    descriptor_ = ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) fail_to_write();
  if (exists) ::fchmod(descriptor_, existing.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(ByteSpan bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_write();
    bytes = bytes.subspan(count);
  }
}

void AtomicFile::commit(Durability durability) {
  if (target_.empty()) return;
  if (durability == Durability::synced && ::fsync(descriptor_) != 0) fail_to_write();
  if (temporary_.empty()) {
    const fs::path name = temporary_beside(target_);
    const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor_);
    if (::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_to_write();
    temporary_ = name;
  }
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write();
  temporary_.clear();
}

void AtomicFile::fail_to_write() const {
  const std::string reason = last_error();
  fail("{}: cannot write: {}", path_.string(), reason);
}

}  // namespace needle
