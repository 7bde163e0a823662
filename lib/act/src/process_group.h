#pragma once

#include <chrono>

#include <sys/types.h>

#include "pipe.h"

namespace needle::act {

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

 private:
  Pipe lifeline_;
  pid_t watcher_ = -1;
};

// Waits for a child of ours that is ending.
void reap(pid_t child);

}  // namespace needle::act
