#include "needle/chat/scheduler.h"

#include <algorithm>
#include <system_error>

namespace needle::chat {

Scheduler::Scheduler(Engine& engine) : engine_(engine), batch_(engine, Priority::latency) {
  try {
    thread_ = std::thread([this] { run(); });
  } catch (const std::system_error& error) {
    fail("cannot start the engine's thread: {}", error.what());
  }
}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Scheduler::submit(Work work) {
  const std::lock_guard lock(mutex_);
  submitted_.push_back(std::move(work));
  wake_.notify_one();
}

void Scheduler::run() {
  while (take_submitted()) {
    drop_abandoned(waiting_);
    drop_abandoned(running_);
    start_waiting();
    if (!running_.empty()) step();
  }
}

// Waits until there is something to do. Returns false when it is time to stop.
bool Scheduler::take_submitted() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [this] {
    return is_stopping_ || !submitted_.empty() || !waiting_.empty() || !running_.empty();
  });
  waiting_.splice(waiting_.end(), submitted_);
  return !is_stopping_;
}

void Scheduler::drop_abandoned(std::list<Work>& works) {
  works.remove_if([this](const Work& work) {
    if (!work.is_abandoned()) return false;
    batch_.remove_job(&work);
    work.on_failure(nullptr);
    return true;
  });
}

void Scheduler::start_waiting() {
  for (auto next = waiting_.begin();
       next != waiting_.end() && running_.size() < Batch::kUsualSize;) {
    const auto work = next++;
    if (work->queue != nullptr && std::ranges::count(running_, work->queue, &Work::queue) != 0)
      continue;
    try {
      if (std::unique_ptr<Job> job = work->start(engine_)) batch_.add_job(&*work, std::move(job));
    } catch (...) {
      work->on_failure(std::current_exception());
    }
    if (batch_.has_job(&*work))
      running_.splice(running_.end(), waiting_, work);
    else
      waiting_.erase(work);
  }
}

void Scheduler::step() {
  std::exception_ptr failure;
  try {
    batch_.step();
  } catch (...) {
    failure = std::current_exception();
  }
  running_.remove_if([&](const Work& work) {
    if (batch_.has_job(&work)) return false;
    if (failure) work.on_failure(failure);
    return true;
  });
}

}  // namespace needle::chat
