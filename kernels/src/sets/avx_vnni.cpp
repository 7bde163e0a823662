// For processors with AVX-VNNI.
#include "sets/avx_vnni-inl.h"

namespace needle::kernels {

constinit const KernelSet kAvxVnni = avx_vnni_set();

}  // namespace needle::kernels
