#include "process_group.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>

#include <poll.h>
#include <pthread.h>
#include <sys/wait.h>

namespace needle::act {
namespace {

// This runs after fork() in a program with threads, so it may only make system calls.
[[noreturn]] void watch(int lifeline, const OpenDescriptors& inherited) {
  // Any other descriptor that stayed open here would keep its reader from seeing the end.
  ::dup2(lifeline, STDIN_FILENO);
  inherited.close_from(STDIN_FILENO + 1);
  char byte = 0;
  while (::read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR) {
  }
  ::kill(-::getpid(), SIGTERM);
  ::poll(nullptr, 0, static_cast<int>(ProcessGroup::kTimeToTerminate.count()));
  ::kill(-::getpid(), SIGKILL);
  ::_exit(0);
}

}  // namespace

// closefrom() is not on macOS, nor in glibc before 2.34.
OpenDescriptors::OpenDescriptors() {
  std::error_code unlisted;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/fd", unlisted))
    highest_ = std::max(highest_, std::stoi(entry.path().filename()));
  if (unlisted) highest_ = static_cast<int>(std::min(::sysconf(_SC_OPEN_MAX), 1L << 20));
}

void OpenDescriptors::close_from(int first, int kept) const {
  for (int each = first; each <= highest_; ++each)
    if (each != kept) ::close(each);
}

ProcessGroup::ProcessGroup() {
  const OpenDescriptors inherited;
  // The watcher is born with signals blocked, so that it survives those sent to its group.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  watcher_ = ::fork();
  if (watcher_ == 0) watch(lifeline_.reader(), inherited);
  const int error = errno;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (watcher_ < 0) fail("cannot start a process: {}", std::generic_category().message(error));
  ::setpgid(watcher_, watcher_);
  lifeline_.close_reader();
}

ProcessGroup::~ProcessGroup() {
  if (watcher_ < 0) return;
  send(SIGKILL);
  lifeline_.close_writer();
  reap(watcher_);
}

void ProcessGroup::send(int signal) const {
  if (watcher_ > 0) ::kill(-watcher_, signal);
}

void ProcessGroup::release() {
  if (watcher_ < 0) return;
  ::kill(watcher_, SIGKILL);
  reap(std::exchange(watcher_, -1));
}

void reap(pid_t child) {
  while (::waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace needle::act
