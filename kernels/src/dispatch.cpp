#include "needle/kernels/dispatch.h"

#include <vector>

#include "needle/kernels/processors.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace needle::kernels {
namespace {

#ifdef __x86_64__
// Clang 14's __builtin_cpu_supports does not know this one.
bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0;
}
#endif

std::vector<const KernelSet*> detect() {
  std::vector<const KernelSet*> sets;
#if defined(__x86_64__)
  // These also check that the operating system saves the registers. Every CPU with AVX2 has F16C.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512vnni");
  if (avx512 && __builtin_cpu_supports("avx512vbmi")) sets.push_back(&kAvx512Vbmi);
  if (avx512) sets.push_back(&kAvx512);
  if (avx2 && has_avx_vnni())
    sets.push_back(&kAvxVnni);
  else if (avx512)
    sets.push_back(&kAvxVnniEvex);
  if (avx2) sets.push_back(&kAvx2);
  if (__builtin_cpu_supports("ssse3")) sets.push_back(&kSsse3);
#elif defined(__aarch64__)
  if (has_arm_dot_product()) sets.push_back(&kNeonDot);
  sets.push_back(&kNeon);
#elif defined(__wasm_simd128__)
  sets.push_back(&kSimd128);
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
