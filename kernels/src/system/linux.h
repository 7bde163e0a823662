// What Linux's files say about the processors that are worth a thread. `root` is "/" but in tests.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace needle::kernels {

// `count`, or fewer if the CPU quota of this process's cgroup, or of an ancestor, allows fewer.
std::size_t capped_by_cgroups(std::size_t count, const std::filesystem::path& root);

// How many of these processors are not the slow cores of a chip such as big.LITTLE.
std::size_t count_fast(std::span<const std::size_t> processors, const std::filesystem::path& root);

}  // namespace needle::kernels
