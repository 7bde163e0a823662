#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "needle/chat/engine.h"

namespace needle {

// The door to an engine for several threads. It has no thread of its own: whichever caller needs
// progress runs the next pass, for the others too. So it also works in WebAssembly.
//
// A job's callbacks run on any of those threads. It must have an on_failure.
class SharedEngine {
 public:
  // The engine outlives this, and is meanwhile used only through it, or to make jobs.
  explicit SharedEngine(Engine& engine) : engine_(engine) {}
  SharedEngine(const SharedEngine&) = delete;
  SharedEngine& operator=(const SharedEngine&) = delete;
  ~SharedEngine();  // drops what is left, with no word to anyone

  // It does not wait.
  void submit(std::shared_ptr<Job> job);

  // Returns once `is_ready` is true, or after one pass, which it runs if no other thread does.
  void advance(const std::function<bool()>& is_ready);

  // Submits the job, and returns when it has ended. If it has no on_failure, this throws instead.
  void run(const std::shared_ptr<Job>& job);

  // Waits for the pass that is under way. After it, the job's callbacks are not called again.
  void cancel(Job& job);

  // For a thread that does nothing else: runs passes whenever there are jobs, until stop().
  void serve();
  void stop();

 private:
  bool may_step() const { return !is_stepping_ && cancelling_ == 0; }
  void step(std::unique_lock<std::mutex>& lock);

  Engine& engine_;    // belongs to whoever has set is_stepping_, or else has the mutex
  std::mutex mutex_;  // for the rest
  std::condition_variable changed_;
  std::vector<std::shared_ptr<Job>> submitted_;
  bool is_stepping_ = false;
  bool is_stopping_ = false;
  std::size_t cancelling_ = 0;  // threads, which go before the next pass
  std::size_t passes_ = 0;
};

}  // namespace needle
