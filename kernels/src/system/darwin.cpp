#include <algorithm>
#include <cstdint>
#include <thread>

#include <pthread.h>
#include <sys/resource.h>
#include <sys/sysctl.h>

#include "needle/kernels/processors.h"

namespace needle::kernels {

std::size_t usable_processors() { return std::max(1U, std::thread::hardware_concurrency()); }

std::size_t fast_processors() {
  std::int32_t performance_cores = 0;
  std::size_t size = sizeof performance_cores;
  ::sysctlbyname("hw.perflevel0.logicalcpu", &performance_cores, &size, nullptr, 0);
  return performance_cores > 0 ? performance_cores : usable_processors();
}

std::size_t affordable_threads() { return SIZE_MAX; }

std::size_t peak_resident_bytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss);
}

void prefault(void* /*memory*/, std::size_t /*bytes*/) {}

void prefer_huge_pages(void* /*memory*/, std::size_t /*bytes*/) {}

bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  return ::pthread_atfork(before, in_parent, in_child) == 0;
}

bool has_arm_dot_product() { return true; }  // as all of Apple's Macs on ARM do

}  // namespace needle::kernels
