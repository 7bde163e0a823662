#include "needle/kernels/processors.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "needle/kernels/processor_limits.h"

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

std::size_t fast_processors() { return usable_processors(); }

std::size_t peak_resident_bytes() {
#ifdef __wasm__
  return __builtin_wasm_memory_size(0) << 16;  // pages of 64 KiB, which are never given back
#else
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss);  // bytes on macOS
#endif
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
