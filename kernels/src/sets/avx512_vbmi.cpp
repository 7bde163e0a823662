// For processors with VBMI: Ice Lake, Zen 4, and later.
#include "sets/avx512-inl.h"

namespace needle::kernels {

constinit const KernelSet kAvx512Vbmi = kernel_set<DotProduct<2>>("avx512");

}  // namespace needle::kernels
