// For processors with AVX-VNNI.
#include "sets/avx_vnni-inl.h"

namespace needle::kernels {

constinit const KernelSet kAvxVnni = kernel_set<DotProduct<2>>("avx-vnni");

}  // namespace needle::kernels
