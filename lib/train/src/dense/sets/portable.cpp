#include "dense/routines-inl.h"

namespace needle::train {

const Routines& routines() {
#ifdef __x86_64__
  // Floats need less of AVX-512 than the kernel set of that name does.
  if (__builtin_cpu_supports("avx512dq")) return kAvx512Routines;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return kAvx2Routines;
#endif
  return kCompiledRoutines;
}

}  // namespace needle::train
