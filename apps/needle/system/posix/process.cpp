#include "system/process.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <system_error>

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "needle/formats/error.h"

namespace needle::cli {

std::vector<std::string> start_process(int argc, char** argv) {
  // As errors from write(), these can be reported and cleaned up after.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return {argv + std::min(argc, 1), argv + argc};
}

bool is_terminal(Stream stream) { return ::isatty(static_cast<int>(stream)) != 0; }

std::optional<std::size_t> terminal_width() {
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

bool write_text(Stream stream, std::string_view text) {
  pollfd output{static_cast<int>(stream), POLLOUT, 0};
  while (!text.empty()) {
    const ssize_t count = ::write(output.fd, text.data(), text.size());
    if (count >= 0)
      text.remove_prefix(count);
    else if (errno == EPIPE)
      return false;
    else if (errno == EAGAIN)
      ::poll(&output, 1, -1);  // a parent may have left the pipe or terminal non-blocking
    else if (errno != EINTR)
      fail("cannot write: {}", std::generic_category().message(errno));
  }
  return true;
}

void on_first_interrupt(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

void allow_open_files(std::size_t count) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::clamp<rlim_t>(count, limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

bool must_reuse_address() { return true; }

void keep_freed_memory() {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
}

void share_one_heap() {
#ifdef __GLIBC__
  ::mallopt(M_ARENA_MAX, 1);
#endif
}

}  // namespace needle::cli
