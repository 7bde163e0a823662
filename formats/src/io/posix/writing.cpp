// A writer locks its temporary file, and the system drops the lock when the process dies. So a
// temporary file that is not locked is a leftover, and the next writer in that folder removes it.
#include <atomic>

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/posix/failure.h"
#include "needle/formats/io/system.h"

namespace needle::io {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTemporaryPattern = ".needle-[0-9]*-[0-9]*.tmp";

fs::path temporary_name(const fs::path& target) {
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

// Where the file system has no locks this does nothing, and no file there counts as a leftover.
void lock_as_writer(int descriptor) {
  while (::flock(descriptor, LOCK_EX) != 0 && errno == EINTR) continue;
}

bool is_named(int descriptor, const fs::path& path) {
  struct stat opened {};
  struct stat named {};
  return ::fstat(descriptor, &opened) == 0 && ::lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// Creates and locks a temporary file, and sets `name` to it. Returns -1 on failure.
int open_named(const fs::path& target, fs::path& name) {
  for (;;) {
    name = temporary_name(target);
    const int descriptor = ::open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno == EEXIST) continue;
    if (descriptor < 0) return -1;
    lock_as_writer(descriptor);
    // Until it was locked, another writer could take it for a leftover and remove it.
    if (::access(name.c_str(), F_OK) == 0 || errno != ENOENT) return descriptor;
    ::close(descriptor);
  }
}

// A leftover that cannot be removed is no reason to fail the write.
void remove_leftovers(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    std::error_code gone;
    if (::fnmatch(kTemporaryPattern, path.filename().c_str(), 0) != 0 ||
        !entry->is_regular_file(gone))
      continue;
    const int file = ::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) continue;
    if (::flock(file, LOCK_SH | LOCK_NB) == 0 && is_named(file, path)) ::unlink(path.c_str());
    ::close(file);
  }
}

}  // namespace

std::optional<File> File::device_at(const fs::path& path) {
  struct stat existing {};
  if (::stat(path.c_str(), &existing) != 0 || S_ISREG(existing.st_mode)) return std::nullopt;
  File device(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (device.handle_ < 0) fail_to("write");
  return device;
}

File File::temporary_beside(const fs::path& target) {
  remove_leftovers(target.parent_path());
  File file(open_unnamed(target.parent_path()));
  if (file.handle_ >= 0)
    lock_as_writer(file.handle_);
  else
    file.handle_ = open_named(target, file.name_);
  if (file.handle_ < 0) fail_to("write");
  file.is_temporary_ = true;
  if (struct stat existing{}; ::stat(target.c_str(), &existing) == 0)
    ::fchmod(file.handle_, existing.st_mode & 0777);
  return file;
}

File File::locked(const fs::path& path, const std::function<void()>& on_wait) {
  for (;;) {
    File file(::open(path.c_str(), O_CREAT | O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666));
    if (file.handle_ < 0) fail_to("write");
    if (::flock(file.handle_, LOCK_EX | LOCK_NB) != 0) {
      on_wait();
      if (::flock(file.handle_, LOCK_EX) != 0) fail_to("lock");
    }
    file.name_ = path;
    // The process that held the lock may have moved or removed the file.
    if (is_named(file.handle_, path)) return file;
  }
}

File::~File() {
  if (is_temporary_ && !name_.empty()) ::unlink(name_.c_str());
  if (handle_ >= 0) ::close(handle_);
}

void File::write(ByteSpan bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(handle_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("write");
    bytes = bytes.subspan(count);
  }
}

void File::clear() const {
  if (::ftruncate(handle_, 0) != 0) fail_to("write");
}

void File::sync() const {
  if (::fsync(handle_) != 0) fail_to("write");
}

void File::move_to(const fs::path& target) {
  // A file with no name cannot be renamed over the target, so it gets a temporary name first.
  while (name_.empty()) {
    const fs::path name = temporary_name(target);
    const std::string unnamed = fmt::format("/proc/self/fd/{}", handle_);
    if (::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0)
      name_ = name;
    else if (errno != EEXIST)
      fail_to("write");
  }
  if (::rename(name_.c_str(), target.c_str()) != 0) fail_to("write");
  is_temporary_ = false;
}

void make_private_folder(const fs::path& folder) { ::mkdir(folder.c_str(), S_IRWXU); }

bool keep_private(const fs::path& folder) {
  struct stat status {};
  if (::stat(folder.c_str(), &status) != 0 || status.st_uid != ::geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return false;
  return (status.st_mode & (S_IRWXG | S_IRWXO)) == 0 || ::chmod(folder.c_str(), S_IRWXU) == 0;
}

}  // namespace needle::io
