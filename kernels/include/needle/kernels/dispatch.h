#pragma once

#include <span>
#include <string>
#include <string_view>

#include "needle/kernels/kernel_set.h"

namespace needle::kernels {

// The sets that this CPU can run, fastest first. The last is always "scalar".
std::span<const KernelSet* const> usable_kernels();

// Null unless the set is usable here.
const KernelSet* find_kernels(std::string_view name);

// "avx2, ssse3, scalar"
std::string usable_kernel_names();

}  // namespace needle::kernels
