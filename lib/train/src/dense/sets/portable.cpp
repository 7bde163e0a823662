#include "dense/routines-inl.h"
#include "needle/kernels/dispatch.h"

namespace needle::train {

const Routines& routines() {
#ifdef __x86_64__
  static const kernels::KernelSet* const fastest = kernels::usable_kernels().front();
  if (fastest == &kernels::kAvx512) return kAvx512Routines;
  if (fastest->has_avx2) return kAvx2Routines;
#endif
  return kCompiledRoutines;
}

}  // namespace needle::train
