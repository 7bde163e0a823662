// The streams of NumPy's legacy RandomState, which the format's codebooks and permutations are
// defined by.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace needle::kernels {

// RandomState(seed).randn(count)
std::vector<double> numpy_randn(std::uint32_t seed, std::size_t count);

// RandomState(seed).permutation(count)
std::vector<std::uint32_t> numpy_permutation(std::uint32_t seed, std::size_t count);

}  // namespace needle::kernels
