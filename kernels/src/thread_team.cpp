#include "needle/kernels/thread_team.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "needle/kernels/processors.h"

namespace needle::kernels {
namespace {

// Longer than the serial stretches of a decode step, and far shorter than a time slice.
constexpr std::chrono::microseconds kSpinTime{100};

constexpr std::uint64_t kOneTask = std::uint64_t{1} << 32;

// The forks between the first process and this one. Only a new child writes it, and that has just
// one thread.
unsigned fork_count = 0;
[[maybe_unused]] const bool kCountsForks = on_fork(nullptr, nullptr, [] { ++fork_count; });

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Returns false if kSpinTime passes first.
template <typename Condition>
bool spin_until(const Condition& holds) {
  using Clock = std::chrono::steady_clock;
  constexpr int kPollsPerClockRead = 64;
  Clock::time_point deadline{};
  for (;;) {
    for (int poll = 0; poll < kPollsPerClockRead; ++poll) {
      if (holds()) return true;
      relax();
    }
    const Clock::time_point now = Clock::now();
    if (deadline == Clock::time_point{}) deadline = now + kSpinTime;
    if (now > deadline) return false;
  }
}

}  // namespace

void wait_until_above(const std::atomic<std::size_t>& counter, std::size_t value) {
  while (!spin_until([&] { return counter.load(std::memory_order_acquire) > value; }))
    std::this_thread::yield();
}

ThreadTeam::ThreadTeam(std::size_t threads)
    : shares_(std::clamp<std::size_t>(threads, 1, std::min(kMaxThreads, affordable_threads()))),
      size_(shares_.size()) {
  workers_.reserve(size_ - 1);  // each worker is given the address of its entry
  start_workers();
  size_ = workers_.size() + 1;
}

ThreadTeam::~ThreadTeam() {
  if (forks_at_start_ != fork_count) return;  // the workers stayed in the parent
  stopping_ = true;
  ++loop_;
  loop_.notify_all();
  for (const Worker& worker : workers_) ::pthread_join(worker.handle, nullptr);
}

// Stops at the first that cannot start. Any shares that have no worker are stolen by the others.
void ThreadTeam::start_workers() {
  const auto entry = [](void* argument) -> void* {
    const auto* worker = static_cast<const Worker*>(argument);
    worker->team->work(worker->thread);
    return nullptr;
  };
  forks_at_start_ = fork_count;
  workers_.clear();
  for (std::size_t thread = 1; thread < size_; ++thread) {
    workers_.push_back({this, thread, {}});
    if (::pthread_create(&workers_.back().handle, nullptr, entry, &workers_.back()) != 0) {
      workers_.pop_back();
      return;
    }
  }
}

void ThreadTeam::dispatch(std::size_t tasks, const void* body, Call call) {
  if (forks_at_start_ != fork_count) start_workers();
  body_.store(body, std::memory_order_relaxed);
  call_ = call;
  unfinished_.store(tasks, std::memory_order_relaxed);
  for (std::size_t thread = 0; thread < size(); ++thread) {
    const std::uint64_t first = tasks * thread / size();
    const std::uint64_t end = tasks * (thread + 1) / size();
    shares_[thread].range.store(first << 32 | end, std::memory_order_release);
  }
  ++loop_;
  loop_.notify_all();

  take_tasks(0);
  while (!spin_until([this] { return unfinished_.load(std::memory_order_acquire) == 0; }))
    std::this_thread::yield();
}

void ThreadTeam::take_tasks(std::size_t thread) {
  for (std::size_t offset = 0; offset < size(); ++offset) {
    std::atomic<std::uint64_t>& range = shares_[(thread + offset) % size()].range;
    // A thread is about to write its own share. Reading it with fetch_add(0) takes the cache line
    // for writing at once, where a load would need a second transfer.
    std::uint64_t left = offset == 0 ? range.fetch_add(0, std::memory_order_relaxed)
                                     : range.load(std::memory_order_relaxed);
    std::size_t finished = 0;
    while (left >> 32 < (left & 0xFFFFFFFF)) {
      if (!range.compare_exchange_weak(left, left + kOneTask, std::memory_order_acquire,
                                       std::memory_order_relaxed))
        continue;
      call_(body_.load(std::memory_order_relaxed), left >> 32, thread);
      ++finished;
      left += kOneTask;
    }
    if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
  }
}

void ThreadTeam::work(std::size_t thread) {
  for (std::uint32_t seen = 0;;) {
    if (!spin_until([&] { return loop_.load(std::memory_order_relaxed) != seen; }))
      loop_.wait(seen);
    seen = loop_;
    if (stopping_) return;
    __builtin_prefetch(body_.load(std::memory_order_relaxed));
    take_tasks(thread);
  }
}

}  // namespace needle::kernels
