#include "support/pipe.h"

#include "needle/formats/io/win32.h"

namespace needle::test {

Pipe::Pipe() {
  static int serial = 0;
  constexpr DWORD kRoom = 4096;
  path_ = fmt::format(R"(\\.\pipe\needle-test-{}-{})", ::GetCurrentProcessId(), serial++);
  ends_[1] = HandleToLong(
      ::CreateNamedPipeA(path_.c_str(), PIPE_ACCESS_OUTBOUND, 0, 1, kRoom, kRoom, 0, nullptr));
  if (ends_[1] == -1) win32::fail_to("make a pipe");
}

Pipe::~Pipe() { finish(); }

void Pipe::write(std::string_view text) const {
  DWORD count = 0;
  if (::WriteFile(LongToHandle(ends_[1]), text.data(), static_cast<DWORD>(text.size()), &count,
                  nullptr) == FALSE)
    win32::fail_to("write to a pipe");
}

void Pipe::finish() { ::CloseHandle(LongToHandle(std::exchange(ends_[1], -1))); }

}  // namespace needle::test
