#pragma once

#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/types.h>
#include <unistd.h>

#include "needle/formats/error.h"

namespace needle::act {

// Both ends of a pipe. Neither is inherited by a program that we start. A closed end is -1.
class Pipe {
 public:
  Pipe() {
    if (::pipe(ends_) != 0) fail("cannot make a pipe: {}", std::generic_category().message(errno));
    for (const int end : ends_) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    close_reader();
    close_writer();
  }

  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }
  void close_reader() { close(ends_[0]); }
  void close_writer() { close(ends_[1]); }

 private:
  static void close(int& end) {
    if (end >= 0) ::close(std::exchange(end, -1));
  }

  int ends_[2] = {-1, -1};
};

// A process group whose members end when this object does, or when our process does in any way.
//
// A process that is killed cannot clean up. So the group's leader is a watcher, which waits on a
// pipe that only we can write to. When the system closes that, the watcher ends the group. While
// it lives, the group's id cannot pass to another process, so signalling the group is always safe.
class ProcessGroup {
 public:
  // Between SIGTERM and SIGKILL.
  static constexpr std::chrono::milliseconds kTimeToTerminate{1000};

  ProcessGroup();
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup();

  pid_t id() const { return watcher_; }
  void send(int signal) const;
  // Ends only the watcher, so the members live on. No signal is sent after this.
  void release();

 private:
  Pipe lifeline_;
  pid_t watcher_ = -1;
};

// For a child of fork(), to close all but the first few of its descriptors. Make it just before.
class OpenDescriptors {
 public:
  OpenDescriptors();

  // It only makes system calls.
  void close_from(int first, int kept = -1) const;

 private:
  int highest_ = STDERR_FILENO;
};

// Waits for a child of ours that is ending.
void reap(pid_t child);

}  // namespace needle::act
