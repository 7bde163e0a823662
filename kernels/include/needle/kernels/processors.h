// What the operating system says about this process's processors and memory. Each system has its
// file in src/system.
#pragma once

#include <cstddef>

namespace needle::kernels {

// Processors that this process may use, given its affinity mask and its container's CPU quota.
std::size_t usable_processors();

// The same without the slow cores of a big.LITTLE chip, for which the others would have to wait.
std::size_t fast_processors();

// The most threads for which there is address space.
std::size_t affordable_threads();

// The most memory that this process has had resident.
std::size_t peak_resident_bytes();

// Two hints, which only Linux takes. The first makes memory resident in one call, which costs less
// than a fault for each page. The second is for whole huge pages.
void prefault(void* memory, std::size_t bytes);
void prefer_huge_pages(void* memory, std::size_t bytes);

// pthread_atfork. Returns false where there is no fork.
bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// Only for 64-bit ARM.
bool has_arm_dot_product();

}  // namespace needle::kernels
