#pragma once

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include <sys/stat.h>
#include <unistd.h>

#include "needle/formats/bytes.h"

namespace needle::io {

// Owns an open file, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

// errno, in words.
inline std::string last_error() { return std::generic_category().message(errno); }

// Maps a regular file that is not empty, so that expect_unchanged() can check it later. `status` is
// the file's, and `name` is for messages.
Blob map_descriptor(Descriptor file, const struct stat& status, std::string name);

}  // namespace needle::io
