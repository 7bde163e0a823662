#include <algorithm>
#include <bit>
#include <cstdint>

#include <windows.h>

// This needs the declarations above.
#include <psapi.h>

#include "needle/kernels/processors.h"

namespace needle::kernels {

std::size_t usable_processors() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &allowed, &all);
  return std::max(1, std::popcount(allowed));
}

std::size_t fast_processors() { return usable_processors(); }

std::size_t affordable_threads() { return SIZE_MAX; }

std::size_t peak_resident_bytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  ::GetProcessMemoryInfo(::GetCurrentProcess(), &counters, sizeof counters);
  return counters.PeakWorkingSetSize;
}

void prefault(void* /*memory*/, std::size_t /*bytes*/) {}

void prefer_huge_pages(void* /*memory*/, std::size_t /*bytes*/) {}

bool on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {
  return false;
}

}  // namespace needle::kernels
