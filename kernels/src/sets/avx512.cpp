// AVX-512 with VNNI, but without VBMI: Intel's Cascade Lake and Cooper Lake.
#include "sets/avx512-inl.h"

namespace needle::kernels {

constinit const KernelSet kAvx512 = kernel_set<DotProduct<2>>("avx512");

}  // namespace needle::kernels
