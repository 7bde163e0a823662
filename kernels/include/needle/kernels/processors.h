// What the operating system says about this process. The Linux-specific calls are all here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

namespace needle::kernels {

// Processors that this process may use, given its affinity mask and its container's CPU quota.
std::size_t usable_processors();

// The same without the slow cores of a big.LITTLE chip, for which the others would have to wait.
std::size_t fast_processors();

// The most memory that this process has had resident.
std::size_t peak_resident_bytes();

// The running program's file, with links followed. Empty if the system does not tell.
std::string program_path();

// Makes memory resident in one call, which costs less than a fault for each page.
void prefault(void* memory, std::size_t bytes);

// Memory on a cache line, for what is read whole again and again. Huge pages take less time to
// clear and to read. Where the system has none, it gets ordinary ones.
std::shared_ptr<std::uint8_t> allocate_in_huge_pages(std::size_t bytes);

#ifdef __aarch64__
bool has_arm_dot_product();
#endif

// What Linux's files say about the processors that are worth a thread. `root` is "/" but in tests.

// `count`, or fewer if the CPU quota of this process's cgroup, or of an ancestor, allows fewer.
std::size_t capped_by_cgroups(std::size_t count, const std::filesystem::path& root);

// How many of these processors are not the slow cores of a chip such as big.LITTLE.
std::size_t count_fast(std::span<const std::size_t> processors, const std::filesystem::path& root);

}  // namespace needle::kernels
