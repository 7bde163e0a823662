#include "needle/kernels/dispatch.h"

#include <vector>

#include "needle/kernels/processors.h"

namespace needle::kernels {
namespace {

std::vector<const KernelSet*> detect() {
  std::vector<const KernelSet*> sets;
#if defined(__x86_64__)
  // These also check that the operating system saves the registers. Every CPU with AVX2 has F16C.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni"))
    sets.push_back(&kAvx512);
  if (avx2) sets.push_back(&kAvx2);
#elif defined(__aarch64__)
  if (has_arm_dot_product()) sets.push_back(&kNeonDot);
  sets.push_back(&kNeon);
#endif
  sets.push_back(&kScalar);
  return sets;
}

}  // namespace

std::span<const KernelSet* const> usable_kernels() {
  static const std::vector<const KernelSet*> sets = detect();
  return sets;
}

const KernelSet* find_kernels(std::string_view name) {
  for (const KernelSet* set : usable_kernels())
    if (set->name == name) return set;
  return nullptr;
}

std::string usable_kernel_names() {
  std::string names;
  for (const KernelSet* set : usable_kernels())
    names.append(names.empty() ? "" : ", ").append(set->name);
  return names;
}

}  // namespace needle::kernels
