#include "needle/kernels/processors.h"

namespace needle::kernels {

std::size_t usable_processors() { return 1; }

std::size_t fast_processors() { return 1; }

std::size_t affordable_threads() { return 1; }

// Pages of 64 KiB, which are never given back.
std::size_t peak_resident_bytes() { return __builtin_wasm_memory_size(0) << 16; }

void prefault(void* /*memory*/, std::size_t /*bytes*/) {}

void prefer_huge_pages(void* /*memory*/, std::size_t /*bytes*/) {}

bool on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {
  return false;
}

}  // namespace needle::kernels
