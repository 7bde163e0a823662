// For processors without VBMI: Cascade Lake and Cooper Lake.
#include "sets/avx512-inl.h"

namespace needle::kernels {

constinit const KernelSet kAvx512 = avx512_set();

}  // namespace needle::kernels
