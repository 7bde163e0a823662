// A team in a forked child, and where threads cannot start.
#include <algorithm>
#include <memory>

#include <sys/wait.h>
#include <unistd.h>

#include "needle/kernels/thread_team.h"
#include "support/catch.h"

namespace needle::kernels {
namespace {

bool runs_each_task_once(ThreadTeam& team) {
  std::vector<int> counts(50);
  team.run(counts.size(), [&](std::size_t task, std::size_t /*thread*/) { ++counts[task]; });
  return std::ranges::count(counts, 1) == 50;
}

// Returns only if the team has two live threads, as each task waits for the other to start.
bool runs_two_tasks_at_once(ThreadTeam& team) {
  std::atomic<std::size_t> started = 0;
  team.run(2, [&](std::size_t /*task*/, std::size_t /*thread*/) {
    ++started;
    wait_until_above(started, 1);
  });
  return started == 2;
}

template <typename Check>
bool holds_in_a_child(const Check& check) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(120);  // so that a hang fails the test
    ::_exit(check() ? 0 : 1);
  }
  int status = 0;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

TEST_CASE("a team works and ends in a forked child, and goes on in the parent") {
  auto team = std::make_unique<ThreadTeam>(2);
  REQUIRE(runs_two_tasks_at_once(*team));
  const bool used = GENERATE(false, true);
  CHECK(holds_in_a_child([&] {
    const bool worked = !used || (runs_each_task_once(*team) && runs_two_tasks_at_once(*team));
    team.reset();
    return worked;
  }));
  CHECK(runs_two_tasks_at_once(*team));
}

#ifdef __GLIBC__
TEST_CASE("where no thread can start, the caller does all of the work") {
  ThreadTeam inherited(2);
  REQUIRE(runs_two_tasks_at_once(inherited));
  CHECK(holds_in_a_child([&] {
    pthread_attr_t impossible;
    ::pthread_attr_init(&impossible);
    ::pthread_attr_setstacksize(&impossible, SIZE_MAX / 4 + 1);
    ::pthread_setattr_default_np(&impossible);
    ThreadTeam team(4);
    return team.size() == 1 && runs_each_task_once(team) && runs_each_task_once(inherited);
  }));
}
#endif

}  // namespace
}  // namespace needle::kernels
