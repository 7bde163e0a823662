#include "needle/kernels/thread_team.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "support/catch.h"

namespace needle::kernels {
namespace {

TEST_CASE("a team runs each task once, on a thread that runs nothing else meanwhile") {
  ThreadTeam team(GENERATE(1, 2, 7));
  std::vector<int> counts;
  std::vector<std::size_t> done_by(team.size());
  std::size_t expected = 0;
  for (std::size_t loop = 0; loop < 2000; ++loop) {
    // Long enough for the workers to fall asleep.
    if (loop % 500 == 499) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    counts.assign(loop % 23, 0);
    team.run(counts.size(), [&](std::size_t task, std::size_t thread) {
      ++counts[task];
      ++done_by.at(thread);
    });
    expected += counts.size();
    REQUIRE(std::ranges::all_of(counts, [](int count) { return count == 1; }));
  }
  for (const std::size_t done : done_by) expected -= done;
  CHECK(expected == 0);
}

}  // namespace
}  // namespace needle::kernels
