#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace needle::cli::serve {

// Threads for work that may take long enough to hold up the server's thread or the engine's, such
// as parsing a request or compiling its tools.
class WorkerPool {
 public:
  // Fewer threads start if the system refuses some. With none, submit() does the work itself.
  explicit WorkerPool(std::size_t threads);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();  // drops what has not started

  // The work must not throw.
  void submit(std::function<void()> work);

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> queue_;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace needle::cli::serve
