#include "partial_file.h"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace needle::hub {

PartialFile::PartialFile(std::filesystem::path target, const std::function<void()>& on_wait)
    : target_(std::move(target)), path_(target_.string() + ".partial") {
  std::error_code error;
  std::filesystem::create_directories(target_.parent_path(), error);
  if (error)
    fail("{}: cannot make the folder: {}", target_.parent_path().string(), error.message());
  while (!open_and_lock(on_wait)) ::close(descriptor_);
}

PartialFile::~PartialFile() {
  if (!committed_ && size_ == 0) ::unlink(path_.c_str());
  ::close(descriptor_);
}

// Returns false if the process that held the lock has since moved or removed the file.
bool PartialFile::open_and_lock(const std::function<void()>& on_wait) {
  descriptor_ = ::open(path_.c_str(), O_CREAT | O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to("write");
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
    on_wait();
    if (::flock(descriptor_, LOCK_EX) != 0) fail_to("lock");
  }
  struct stat held {};
  struct stat named {};
  if (::fstat(descriptor_, &held) != 0) fail_to("read");
  size_ = held.st_size;
  return ::stat(path_.c_str(), &named) == 0 && named.st_ino == held.st_ino;
}

void PartialFile::append(ByteSpan bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0) fail_to("write");
    size_ += count;
    bytes = bytes.subspan(count);
  }
}

void PartialFile::clear() {
  if (::ftruncate(descriptor_, 0) != 0) fail_to("write");
  size_ = 0;
}

void PartialFile::commit() {
  if (::fsync(descriptor_) != 0) fail_to("write");
  if (::rename(path_.c_str(), target_.c_str()) != 0) fail_to("move into place");
  committed_ = true;
}

void PartialFile::fail_to(std::string_view action) const {
  const std::string reason = std::generic_category().message(errno);
  fail("{}: cannot {}: {}", path_.string(), action, reason);
}

}  // namespace needle::hub
