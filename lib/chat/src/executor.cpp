#include "needle/chat/executor.h"

#include <algorithm>

namespace needle::chat {
namespace {

// A task that is answering is urgent, unless it has more than this still to read of its prompt.
constexpr std::size_t kMostUrgentTokens = 48;

// The rows that all other tasks get beside each urgent one. They cost about what its own step does.
constexpr std::size_t kRowsBesideUrgent = 3;

bool is_urgent(const Task* task) {
  return task->last_of_prompt() != SIZE_MAX && task->unread().size() <= kMostUrgentTokens;
}

}  // namespace

Executor::Executor(const Model& model, PassOptions options) : pass_(model, options) {
  segments_.reserve(pass_.chunk());
  logit_rows_.reserve(pass_.chunk());
  observers_.reserve(pass_.chunk());
}

// In order, but a long prompt leaves a row for each task after it, so that their answers keep
// coming.
void Executor::share_for_throughput(std::span<Task* const> tasks) {
  std::size_t left = pass_.chunk();
  for (std::size_t i = 0; i < tasks.size() && left > 0; ++i) {
    const std::size_t for_later = std::min(left - 1, tasks.size() - i - 1);
    left -= shares_[i] = std::min(tasks[i]->unread().size(), left - for_later);
  }
}

// The urgent tasks first. The others take a row each in turn, so a short one ends as soon as it
// would with half of the machine.
void Executor::share_for_latency(std::span<Task* const> tasks) {
  std::size_t left = std::max(pass_.chunk() / 2, std::min(pass_.chunk(), tasks.size()));
  std::size_t urgent = 0;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (!is_urgent(tasks[i])) continue;
    left -= shares_[i] = std::min(tasks[i]->unread().size(), left);
    ++urgent;
  }
  if (urgent > 0) left = std::min(left, urgent * kRowsBesideUrgent);
  for (std::size_t before = SIZE_MAX; left > 0 && left != before;) {
    before = left;
    for (std::size_t i = 0; i < tasks.size() && left > 0; ++i) {
      if (shares_[i] == tasks[i]->unread().size()) continue;
      ++shares_[i];
      --left;
    }
  }
}

void Executor::step(std::span<Task* const> tasks, Priority priority) {
  shares_.assign(tasks.size(), 0);
  if (priority == Priority::latency)
    share_for_latency(tasks);
  else
    share_for_throughput(tasks);

  segments_.clear();
  logit_rows_.clear();
  observers_.clear();
  for (std::size_t i = 0, row = 0; i < tasks.size(); ++i) {
    if (shares_[i] == 0) continue;
    Task& task = *tasks[i];
    const std::size_t start = task.sequence().length();
    segments_.push_back({&task.sequence(), task.unread().first(shares_[i]),
                         task.last_of_prompt() - std::min(task.last_of_prompt(), start)});
    for (std::size_t k = 0; k < shares_[i]; ++k, ++row) {
      if (!task.wants_logits_after(start + k)) continue;
      logit_rows_.push_back(row);
      observers_.push_back(&task);
    }
  }
  pass_.run(segments_);
  const std::span<float> logits = pass_.logits(logit_rows_);
  pass_.model().archive().expect_unchanged();

  const std::size_t width = pass_.model().geometry().logit_count();
  for (std::size_t i = 0; i < observers_.size(); ++i)
    observers_[i]->observe(logits.subspan(i * width, width));
  for (Task* task : tasks)
    if (task->is_finished()) task->finish();
}

void Executor::run(Job& job) {
  while (Task* task = job.next_task()) step({&task, 1});
}

}  // namespace needle::chat
