#include "support/pipe.h"

#include <unistd.h>

#include "needle/formats/error.h"

namespace needle::test {

Pipe::Pipe() {
  if (::pipe(ends_.data()) != 0) fail("cannot make a pipe");
  path_ = fmt::format("/dev/fd/{}", ends_[0]);
}

Pipe::~Pipe() { ::close(ends_[0]); }

void Pipe::write(std::string_view text) const {
  if (::write(ends_[1], text.data(), text.size()) != std::ssize(text))
    fail("cannot write to a pipe");
}

void Pipe::finish() { ::close(ends_[1]); }

}  // namespace needle::test
