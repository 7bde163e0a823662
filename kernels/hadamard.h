#pragma once

#include <span>

namespace needle::kernels {

// x = W x, where W is the Sylvester Hadamard matrix over sqrt(size), which is its own inverse.
// The size is a power of two. This is the plain version; kernel sets have their own.
void hadamard(std::span<float> x);

}  // namespace needle::kernels
