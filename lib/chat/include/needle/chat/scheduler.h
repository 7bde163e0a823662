// The one thread that runs an engine, and how other threads give it work.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "needle/chat/batch.h"

namespace needle::chat {

// Starts work in the order that it comes, between the steps of one Batch.
class Scheduler {
 public:
  // All of its functions are called on the engine's thread.
  struct Work {
    // Returns the job, or null if that was all that there was to do.
    std::function<std::unique_ptr<Job>(Engine& engine)> start;
    // Asked before each step. Once it is true, the work is dropped, and `on_failure` hears of it.
    std::function<bool()> is_abandoned;
    // For work that ends without its result, and perhaps after it too. The exception is null if it
    // was abandoned. It must not throw.
    std::function<void(std::exception_ptr)> on_failure;
    // If not null, work with the same one is done one at a time, such as a conversation's turns.
    const void* queue = nullptr;
  };

  // The engine outlives this. It is an Error if the thread cannot start.
  explicit Scheduler(Engine& engine);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();  // drops what is left, with no word to anyone

  void submit(Work work);

 private:
  void run();
  bool take_submitted();
  void drop_abandoned(std::list<Work>& works);
  void start_waiting();
  void step();

  // The engine's thread has these to itself.
  Engine& engine_;
  Batch batch_;
  std::list<Work> waiting_;
  std::list<Work> running_;  // each is the owner of a job in the batch

  std::mutex mutex_;  // for the rest
  std::condition_variable wake_;
  std::list<Work> submitted_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace needle::chat
