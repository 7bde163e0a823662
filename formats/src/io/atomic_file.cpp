// AtomicFile, from file.h.
//
// The bytes go to a temporary file beside the target, which is then renamed over it. A writer locks
// its temporary file, and the system drops the lock when the process dies. So a temporary file that
// is not locked is a leftover, and the next writer in that folder removes it.
#include <atomic>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/descriptor.h"
#include "needle/formats/io/file.h"

namespace needle {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTemporaryPattern = ".needle-[0-9]*-[0-9]*.tmp";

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
    name = temporary_beside(target);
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
    const io::Descriptor file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (file.get() >= 0 && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0 &&
        is_named(file.get(), path))
      ::unlink(path.c_str());
  }
}

}  // namespace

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
  remove_leftovers(target_.parent_path());
  descriptor_ = open_unnamed(target_.parent_path());
  if (descriptor_ >= 0)
    lock_as_writer(descriptor_);
  else
    descriptor_ = open_named(target_, temporary_);
  if (descriptor_ < 0) fail_to_write();
  if (exists) ::fchmod(descriptor_, existing.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  ::close(descriptor_);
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
  // A file with no name cannot be renamed over the target, so it gets a temporary name first.
  while (temporary_.empty()) {
    const fs::path name = temporary_beside(target_);
    const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor_);
    if (::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0)
      temporary_ = name;
    else if (errno != EEXIST)
      fail_to_write();
  }
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write();
  temporary_.clear();
}

void AtomicFile::fail_to_write() const {
  const std::string reason = io::last_error();
  fail("{}: cannot write: {}", path_.string(), reason);
}

void write_file(const std::filesystem::path& path, ByteSpan bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace needle
