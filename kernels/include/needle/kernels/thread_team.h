#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <pthread.h>

#include "needle/kernels/buffer.h"

namespace needle::kernels {

// Returns once counter > value. It spins, and yields the processor if that takes long.
void wait_until_above(const std::atomic<std::size_t>& counter, std::size_t value);

// Runs short parallel loops, a hundred of them in a millisecond.
//
// Each thread starts with an equal share of the tasks, and steals from the others when it runs out.
// A loop ends when its tasks are done, whoever did them, so a worker that the system has not
// scheduled delays nothing. Idle workers spin briefly, then sleep.
//
// A team that was idle at a fork() also works in the child, where it starts new workers.
class ThreadTeam {
 public:
  static constexpr std::size_t kMaxThreads = 256;

  // `threads` counts the caller. The team is smaller if the system cannot start so many.
  explicit ThreadTeam(std::size_t threads);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  std::size_t size() const { return size_; }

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

  // Not a std::thread, which must be joined or detached: after a fork neither is allowed.
  struct Worker {
    ThreadTeam* team;
    std::size_t thread;
    pthread_t handle;
  };

  void start_workers();
  void dispatch(std::size_t tasks, const void* body, Call call);
  void take_tasks(std::size_t thread);
  void work(std::size_t thread);

  std::vector<Share> shares_;
  std::size_t size_;
  std::vector<Worker> workers_;
  unsigned forks_at_start_ = 0;  // the process's count of forks when the workers started

  // Set before each loop. A thread uses body_ and call_ only once it has claimed a task.
  alignas(kCacheLine) std::atomic<const void*> body_{nullptr};
  Call call_ = nullptr;
  std::atomic<std::uint32_t> loop_{0};
  std::atomic<bool> stopping_{false};

  alignas(kCacheLine) std::atomic<std::size_t> unfinished_{0};
};

}  // namespace needle::kernels
