#include <cstdlib>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/posix/failure.h"
#include "needle/formats/io/system.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace needle::io {
namespace {

struct stat stat_of(int descriptor) {
  struct stat status {};
  if (::fstat(descriptor, &status) != 0) fail_to("read");
  return status;
}

// It wraps around for a date after 2262.
std::int64_t nanoseconds(const timespec& time) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 +
                                   time.tv_nsec);
}

bool poll_input(int descriptor, int milliseconds) {
  pollfd input{descriptor, POLLIN, 0};
  return ::poll(&input, 1, milliseconds) > 0;
}

}  // namespace

File File::to_read(const std::filesystem::path& path) {
  File file(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.handle_ < 0) fail_to("open");
  if (S_ISDIR(stat_of(file.handle_).st_mode)) fail("is a folder; expected a file");
  return file;
}

FileStatus File::status() const {
  const struct stat status = stat_of(handle_);
  return {static_cast<std::uint64_t>(status.st_size), nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

std::size_t File::known_size() const {
  const struct stat status = stat_of(handle_);
  const bool is_whole = S_ISREG(status.st_mode) && ::lseek(handle_, 0, SEEK_CUR) == 0;
  return is_whole ? static_cast<std::size_t>(status.st_size) : 0;
}

bool File::has_input() const { return poll_input(handle_, 0); }

std::size_t File::read(std::span<std::uint8_t> buffer) const {
  for (;;) {
    if (const ssize_t count = ::read(handle_, buffer.data(), buffer.size()); count >= 0)
      return count;
    if (errno != EINTR && errno != EAGAIN) fail_to("read");
    poll_input(handle_, -1);  // a parent may have left standard input non-blocking
  }
}

std::size_t File::read_at(std::uint64_t offset, std::span<std::uint8_t> buffer) const {
  for (;;) {
    const ssize_t count =
        ::pread(handle_, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (count >= 0) return count;
    if (errno != EINTR) fail_to("read");
  }
}

bool is_standard_input(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::equivalent(path, "/dev/stdin", absent);
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::string home_folder() { return environment_variable("HOME").value_or(""); }

}  // namespace needle::io
