#include "needle/kernels/processor_limits.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

namespace needle::kernels {
namespace {

namespace fs = std::filesystem;

// Version 2 has cpu.max, in which "max" fails to parse and leaves 0. Version 1 has two files.
// This rounds down, because all of a process's threads are paused once it has used up its quota.
std::size_t capped_by_group(std::size_t count, const fs::path& folder) {
  long quota = 0;
  long period = 0;
  std::ifstream(folder / "cpu.max") >> quota >> period;
  std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
  if (quota <= 0) return count;
  std::ifstream(folder / "cpu.cfs_period_us") >> period;
  return period <= 0 ? count : std::min<std::size_t>(count, std::max(1L, quota / period));
}

// In a container, only the mount's own folder may exist.
std::size_t capped_by_ancestors(std::size_t count, const fs::path& mount, fs::path group) {
  for (;; group = group.parent_path()) {
    count = capped_by_group(count, mount / group.relative_path());
    if (!group.has_relative_path()) return count;
  }
}

}  // namespace

std::size_t capped_by_cgroups(std::size_t count, const fs::path& root) {
  const fs::path mounts = root / "sys/fs/cgroup";
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "4:cpu,cpuacct:/a/b" in version 1, and "0::/a/b" in version 2.
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos)
      continue;
    count = capped_by_ancestors(count, mounts / controllers, group);
    if (!controllers.empty() && controllers != "cpu")
      count = capped_by_ancestors(count, mounts / "cpu", group);
  }
  return count;
}

// Of three kinds of core, as in many phones, the middle one is kept.
std::size_t count_fast(std::span<const std::size_t> processors, const fs::path& root) {
  std::vector<long> capacities;
  for (const std::size_t processor : processors) {
    std::ifstream file(root / "sys/devices/system/cpu" / ("cpu" + std::to_string(processor)) /
                       "cpu_capacity");
    if (!(file >> capacities.emplace_back())) return processors.size();
  }
  if (capacities.empty()) return 0;
  const auto [least, most] = std::ranges::minmax(capacities);
  const bool has_slow_cores = 3 * least < 2 * most;
  return processors.size() - (has_slow_cores ? std::ranges::count(capacities, least) : 0);
}

}  // namespace needle::kernels
