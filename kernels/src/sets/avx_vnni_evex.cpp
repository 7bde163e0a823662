// For processors that have these instructions only as part of AVX-512.
#include "sets/avx_vnni-inl.h"

namespace needle::kernels {

constinit const KernelSet kAvxVnniEvex = kernel_set<DotProduct<2>>("avx-vnni");

}  // namespace needle::kernels
