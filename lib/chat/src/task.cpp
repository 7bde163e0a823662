#include "task.h"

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

// In order, but a long prompt leaves a row for each task after it, so that their answers keep
// coming.
void Pass::share_for_throughput(std::span<Task* const> tasks) {
  std::size_t left = pass_.chunk();
  for (std::size_t i = 0; i < tasks.size() && left > 0; ++i) {
    const std::size_t for_later = std::min(left - 1, tasks.size() - i - 1);
    left -= shares_[i] = std::min(tasks[i]->unread().size(), left - for_later);
  }
}

// The urgent tasks first. Half of the other rows go to the task with least left to read, so that a
// short one ends soon. The rest go to the oldest, so that none starves.
void Pass::share_for_latency(std::span<Task* const> tasks) {
  std::size_t left = std::max(pass_.chunk() / 2, std::min(pass_.chunk(), tasks.size()));
  const auto give = [&](std::size_t i, std::size_t most) {
    const std::size_t rows = std::min({most, left, tasks[i]->unread().size() - shares_[i]});
    shares_[i] += rows;
    left -= rows;
  };
  if (!is_urgent(tasks[0]) && left > 1) give(0, 1);

  std::size_t urgent = 0;
  std::size_t shortest = SIZE_MAX;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (is_urgent(tasks[i])) {
      give(i, left);
      ++urgent;
    } else if (shortest == SIZE_MAX ||
               tasks[i]->unread().size() < tasks[shortest]->unread().size()) {
      shortest = i;
    }
  }
  if (shortest == SIZE_MAX) return;
  if (urgent > 0)
    left = std::min(left, urgent * kRowsBesideUrgent - (is_urgent(tasks[0]) ? 0 : shares_[0]));
  give(shortest, (left + 1) / 2);
  for (std::size_t i = 0; i < tasks.size(); ++i) give(i, left);
}

void Pass::run(std::span<Task* const> tasks, Priority priority) {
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
  try {
    pass_.model().expect_unchanged();
  } catch (const Error& error) {
    throw Error(error.what(), Error::Kind::bad_model);
  }

  const std::size_t width = pass_.model().geometry().logit_count();
  for (std::size_t i = 0; i < observers_.size(); ++i)
    observers_[i]->observe(logits.subspan(i * width, width));
  for (Task* task : tasks)
    if (task->is_finished()) task->finish();
}

}  // namespace needle::chat
