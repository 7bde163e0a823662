#include "needle/kernels/processors.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
#else
#include <sys/resource.h>
#endif
#ifdef __APPLE__
#include <climits>

#include <mach-o/dyld.h>
#endif

namespace needle::kernels {

#ifdef __linux__
namespace {

namespace fs = std::filesystem;

// The rest of the first line of a file that starts with `label`.
std::string line_after(const char* path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);)
    if (line.starts_with(label)) return line.substr(label.size());
  return {};
}

// Rounds down, because all of a process's threads are paused once it has used up its quota.
std::size_t capped_by_quota(std::size_t count, long quota, long period) {
  if (quota <= 0 || period <= 0) return count;
  return std::min<std::size_t>(count, std::max(1L, quota / period));
}

std::size_t capped_by_cgroups(std::size_t count) {
  long quota = 0;
  long period = 0;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  count = capped_by_quota(count, quota, period);

  // In cgroups version 2 any ancestor may set the limit. "max" fails to parse, which leaves 0.
  for (fs::path group = line_after("/proc/self/cgroup", "0::/");; group = group.parent_path()) {
    quota = 0;
    std::ifstream("/sys/fs/cgroup" / group / "cpu.max") >> quota >> period;
    count = capped_by_quota(count, quota, period);
    if (!group.has_relative_path()) return count;
  }
}

}  // namespace

std::size_t usable_processors() {
  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return capped_by_cgroups(known ? CPU_COUNT(&allowed)
                                 : std::max(1U, std::thread::hardware_concurrency()));
}

// getrusage() would include the parent's peak from before exec.
std::size_t peak_resident_bytes() {
  return std::strtoul(line_after("/proc/self/status", "VmHWM:").c_str(), nullptr, 10) * 1024;
}

std::string program_path() {
  std::error_code unknown;
  return fs::read_symlink("/proc/self/exe", unknown);
}

// Linux before 5.14 refuses this, which is harmless: each page is then faulted in when first used.
void prefault([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(memory) % getpagesize();
  madvise(static_cast<char*>(memory) - lead, bytes + lead, MADV_POPULATE_WRITE);
#endif
}

#ifdef __aarch64__
bool has_arm_dot_product() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#endif

#else

std::size_t usable_processors() { return std::max(1U, std::thread::hardware_concurrency()); }

std::size_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss);  // bytes on macOS
}

std::string program_path() {
  std::string path;
#ifdef __APPLE__
  std::uint32_t size = PATH_MAX;
  path.resize(size);
  if (_NSGetExecutablePath(path.data(), &size) != 0) return {};
#endif
  std::error_code unknown;
  return std::filesystem::canonical(path.c_str(), unknown);
}

void prefault(void* /*memory*/, std::size_t /*bytes*/) {}

#ifdef __aarch64__
bool has_arm_dot_product() { return true; }  // as on all Apple silicon
#endif

#endif

}  // namespace needle::kernels
