#include "serve/scheduler.h"

#include <algorithm>
#include <utility>

namespace needle::cli::serve {
namespace {

constexpr std::chrono::milliseconds kLongestWait{100};

}  // namespace

Scheduler::Scheduler(Engine& engine)
    : engine_(engine), batch_(engine), thread_([this] { run(); }) {}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Scheduler::run() {
  while (wait_for_work()) {
    drop_cancelled();
    // Counted beforehand, so that a run of work without turns cannot keep the batch waiting.
    for (std::size_t room = Batch::kUsualSize - running_.size(); room > 0; --room) {
      Job* job = take_next();
      if (job == nullptr) break;
      start(*job);
    }
    if (!running_.empty()) step();
  }
}

bool Scheduler::wait_for_work() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [this] { return stopping_ || !queue_.empty() || !running_.empty(); });
  return !stopping_;
}

void Scheduler::drop_cancelled() {
  std::vector<Running> cancelled;
  {
    const std::lock_guard lock(mutex_);
    for (const Running& each : running_)
      if (each.job->is_cancelled_) cancelled.push_back(each);
  }
  for (const Running& each : cancelled) {
    batch_.remove(*each.conversation);
    end(*each.job, {});
  }
}

Job* Scheduler::take_next() {
  const std::lock_guard lock(mutex_);
  if (queue_.empty()) return nullptr;
  Job* job = queue_.front();
  queue_.pop_front();
  return job;
}

void Scheduler::start(Job& job) {
  try {
    std::optional<Turn> turn = job.work_(engine_);
    if (!turn) return end(job, {});
    const bool streams = job.report_ == Job::Report::text;
    if (streams)
      turn->options.on_text = [&job](Part part, std::string_view text) { job.hear(part, text); };

    running_.push_back({&job, turn->conversation.get()});
    const std::size_t members = batch_.size();
    batch_.add(std::move(turn->conversation), std::move(turn->input), turn->options,
               [this, &job](Reply reply) { end(job, std::move(reply)); });
    // A job that has ended may be gone.
    if (!streams || batch_.size() == members) return;
    const std::lock_guard lock(mutex_);
    job.progress_.has_begun = job.has_news_ = true;
    job.changed_.notify_one();
  } catch (...) {
    end(job, {}, std::current_exception());
  }
}

void Scheduler::step() {
  try {
    batch_.step();
  } catch (...) {
    // There is no telling whose state the pass left half written.
    for (const Running& each : std::exchange(running_, {})) {
      batch_.remove(*each.conversation);
      end(*each.job, {}, std::current_exception());
    }
  }
}

void Scheduler::end(Job& job, Reply reply, std::exception_ptr failure) {
  std::erase_if(running_, [&job](const Running& each) { return each.job == &job; });
  const std::lock_guard lock(mutex_);
  job.progress_.reply = std::move(reply);
  job.failure_ = std::move(failure);
  job.has_ended_ = job.has_news_ = true;
  job.changed_.notify_one();  // under the lock, as the job may be destroyed once that is released
}

Job::Job(Scheduler& scheduler, Work work, Report report)
    : scheduler_(scheduler), work_(std::move(work)), report_(report) {
  const std::lock_guard lock(scheduler_.mutex_);
  scheduler_.queue_.push_back(this);
  scheduler_.wake_.notify_one();
}

Job::~Job() {
  std::unique_lock lock(scheduler_.mutex_);
  if (has_ended_ || std::erase(scheduler_.queue_, this) > 0) return;
  is_cancelled_ = true;
  changed_.wait(lock, [this] { return has_ended_; });
}

Job::Progress Job::wait() {
  std::unique_lock lock(scheduler_.mutex_);
  changed_.wait_for(lock, kLongestWait, [this] { return has_news_; });
  has_news_ = false;
  if (failure_) std::rethrow_exception(failure_);
  return std::exchange(progress_, {.has_begun = progress_.has_begun});
}

void Job::hear(Part part, std::string_view text) {
  if (part != Part::reasoning && part != Part::prose) return;
  const std::lock_guard lock(scheduler_.mutex_);
  progress_.pieces.push_back({part, std::string(text)});
  has_news_ = true;
  changed_.notify_one();
}

}  // namespace needle::cli::serve
