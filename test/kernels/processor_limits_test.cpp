#include <numeric>
#include <vector>

#include "needle/kernels/processors.h"
#include "support/catch.h"
#include "support/files.h"
#include "system/linux.h"

namespace needle::kernels {
namespace {

struct Root : test::TemporaryFolder {
  void add(const std::string& name, std::string_view content) const {
    std::filesystem::create_directories((path() / name).parent_path());
    write(name, content);
  }
};

TEST_CASE("a version 1 quota counts at any depth") {
  const Root root;
  const std::string mount = GENERATE("cpu", "cpu,cpuacct");
  const std::string limited = GENERATE("", "/a", "/a/b:c");
  root.add("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/a/b:c\n0::/\n");
  for (const std::string group : {"", "/a", "/a/b:c", "/other"}) {
    const std::string folder = std::string("sys/fs/cgroup/").append(mount).append(group);
    root.add(folder + "/cpu.cfs_quota_us", group == limited    ? "250000"
                                           : group == "/other" ? "1"
                                                               : "-1");
    root.add(folder + "/cpu.cfs_period_us", "100000");
  }
  CHECK(capped_by_cgroups(8, root.path()) == 2);
  CHECK(capped_by_cgroups(1, root.path()) == 1);
}

TEST_CASE("the least version 2 quota counts") {
  const Root root;
  CHECK(capped_by_cgroups(8, root.path()) == 8);
  root.add("proc/self/cgroup", "0::/a/b\n");
  root.add("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  CHECK(capped_by_cgroups(8, root.path()) == 8);
  root.add("sys/fs/cgroup/a/cpu.max", "300000 100000\n");
  CHECK(capped_by_cgroups(8, root.path()) == 3);
  root.add("sys/fs/cgroup/cpu.max", "50000 100000\n");
  CHECK(capped_by_cgroups(8, root.path()) == 1);
}

TEST_CASE("slow cores are left out, unless they are all that is allowed") {
  const auto [capacities, fast] = GENERATE(
      table<std::vector<int>, std::size_t>({{{1024, 1024, 1024, 1024}, 4},
                                            {{381, 381, 381, 381, 1024, 1024}, 2},
                                            {{160, 160, 160, 160, 498, 498, 1024, 1024}, 4},
                                            {{900, 900, 1024, 1024}, 4}}));
  const Root root;
  std::vector<std::size_t> all(capacities.size());
  std::iota(all.begin(), all.end(), 0);
  CHECK(count_fast(all, root.path()) == all.size());
  for (const std::size_t i : all)
    root.add("sys/devices/system/cpu/cpu" + std::to_string(i) + "/cpu_capacity",
             std::to_string(capacities[i]));
  CHECK(count_fast(all, root.path()) == fast);
  CHECK(count_fast(std::span(all).first(2), root.path()) == 2);
}

}  // namespace
}  // namespace needle::kernels
