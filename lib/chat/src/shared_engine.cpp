#include "needle/chat/shared_engine.h"

#include <utility>

namespace needle {

SharedEngine::~SharedEngine() { engine_.cancel_all(); }

void SharedEngine::submit(std::shared_ptr<Job> job) {
  const std::lock_guard lock(mutex_);
  submitted_.push_back(std::move(job));
  changed_.notify_all();
}

void SharedEngine::advance(const std::function<bool()>& is_ready) {
  std::unique_lock lock(mutex_);
  const auto has_news = [&, passes = passes_] { return passes_ != passes || is_ready(); };
  changed_.wait(lock, [&] { return has_news() || may_step(); });
  if (!has_news()) step(lock);
}

void SharedEngine::run(const std::shared_ptr<Job>& job) {
  std::exception_ptr failure;
  if (!job->on_failure) job->on_failure = [&failure](const auto& thrown) { failure = thrown; };
  submit(job);
  while (!job->has_ended()) advance([&] { return job->has_ended(); });
  if (failure) std::rethrow_exception(failure);
}

void SharedEngine::cancel(Job& job) {
  std::unique_lock lock(mutex_);
  ++cancelling_;
  changed_.wait(lock, [this] { return !is_stepping_; });
  --cancelling_;
  engine_.cancel(job);
  std::erase_if(submitted_, [](const auto& each) { return each->has_ended(); });
  changed_.notify_all();
}

void SharedEngine::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] {
      return is_stopping_ || (may_step() && (!submitted_.empty() || !engine_.is_idle()));
    });
    if (is_stopping_) return;
    step(lock);
  }
}

void SharedEngine::stop() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  changed_.notify_all();
}

void SharedEngine::step(std::unique_lock<std::mutex>& lock) {
  is_stepping_ = true;
  Engine::Jobs arrivals = std::exchange(submitted_, {});
  lock.unlock();
  std::exception_ptr failure;  // of an on_failure, which must not leave the engine taken for good
  try {
    engine_.step_with(std::move(arrivals), Priority::latency);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  ++passes_;
  is_stepping_ = false;
  changed_.notify_all();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace needle
