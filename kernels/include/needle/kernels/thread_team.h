#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "needle/kernels/buffer.h"

namespace needle::kernels {

// Spins briefly, then gives way to other threads between looks.
void wait_until_above(const std::atomic<std::size_t>& counter, std::size_t value);

// Runs short parallel loops, a hundred of them in a millisecond.
//
// Each thread has a share of the tasks, and takes from the others' when its own is done. A loop
// waits for tasks and never for threads, so a worker that has no processor holds nothing up.
// Idle workers spin briefly, then sleep.
class ThreadTeam {
 public:
  static constexpr std::size_t kMaxThreads = 256;

  // `threads` counts the caller.
  explicit ThreadTeam(std::size_t threads);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  std::size_t size() const { return shares_.size(); }

  // Calls body(task, thread) once for each task below `tasks`, with `thread` below size(), and
  // returns when all are done. The body must not throw. One loop runs at a time.
  template <typename Body>
  void run(std::size_t tasks, const Body& body) {
    if (size() == 1 || tasks <= 1) {
      for (std::size_t task = 0; task < tasks; ++task) body(task, std::size_t{0});
      return;
    }
    dispatch(tasks, &body, [](const void* erased, std::size_t task, std::size_t thread) {
      (*static_cast<const Body*>(erased))(task, thread);
    });
  }

 private:
  using Call = void (*)(const void* body, std::size_t task, std::size_t thread);

  // The tasks [next, end) that are left of one thread's share, as next << 32 | end.
  struct alignas(kCacheLine) Share {
    std::atomic<std::uint64_t> range{0};
  };

  void dispatch(std::size_t tasks, const void* body, Call call);
  void take_tasks(std::size_t thread);
  void work(std::size_t thread);
  void stop();

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;

  // Written between loops, and followed only by a thread that holds a task.
  alignas(kCacheLine) std::atomic<const void*> body_{nullptr};
  Call call_ = nullptr;
  std::atomic<std::uint32_t> loop_{0};
  std::atomic<bool> stopping_{false};

  alignas(kCacheLine) std::atomic<std::size_t> unfinished_{0};
};

}  // namespace needle::kernels
