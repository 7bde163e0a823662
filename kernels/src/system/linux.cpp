#include "system/linux.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "needle/kernels/processors.h"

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

// The rest of the first line of a file that starts with `label`.
std::string line_after(const char* path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);)
    if (line.starts_with(label)) return line.substr(label.size());
  return {};
}

// Empty if the system does not tell.
std::vector<std::size_t> allowed_processors() {
  std::vector<std::size_t> processors;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return processors;
  for (std::size_t processor = 0; processor < CPU_SETSIZE; ++processor)
    if (CPU_ISSET(processor, &allowed)) processors.push_back(processor);
  return processors;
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

std::size_t usable_processors() {
  const std::size_t allowed = allowed_processors().size();
  return capped_by_cgroups(
      allowed != 0 ? allowed : std::max(1U, std::thread::hardware_concurrency()), "/");
}

std::size_t fast_processors() {
  const std::size_t fast = count_fast(allowed_processors(), "/");
  return fast != 0 ? capped_by_cgroups(fast, "/") : usable_processors();
}

// getrusage() would include the parent's peak from before exec.
std::size_t peak_resident_bytes() {
  return std::strtoul(line_after("/proc/self/status", "VmHWM:").c_str(), nullptr, 10) * 1024;
}

// Under `ulimit -v`, threads could take all of the address space and leave none for their work. So
// they get half at most. Each costs a stack of 8 MiB, and glibc reserves 64 MiB for its heap.
std::size_t affordable_threads() {
  constexpr rlim_t kBytesPerThread = rlim_t{72} << 20;
  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
  return 1 + static_cast<std::size_t>(limit.rlim_cur / 2 / kBytesPerThread);
}

// Linux before 5.14 refuses this, which is harmless: each page is then faulted in when first used.
void prefault(void* memory, std::size_t bytes) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(memory) % getpagesize();
  madvise(static_cast<char*>(memory) - lead, bytes + lead, kPopulateWrite);
}

void prefer_huge_pages(void* memory, std::size_t bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }

bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  return ::pthread_atfork(before, in_parent, in_child) == 0;
}

#ifdef __aarch64__
bool has_arm_dot_product() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#endif

}  // namespace needle::kernels
