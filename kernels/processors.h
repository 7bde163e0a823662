// What the operating system says about this process. The Linux-specific calls are all here.
#pragma once

#include <cstddef>

namespace needle::kernels {

// Processors that this process may use, given its affinity mask and its container's CPU quota.
std::size_t usable_processors();

// The most memory that this process has had resident.
std::size_t peak_resident_bytes();

}  // namespace needle::kernels
