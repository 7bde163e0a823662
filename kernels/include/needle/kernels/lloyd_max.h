// Codebooks: the levels that quantise a normal distribution with the least squared error.
#pragma once

#include <cstddef>
#include <vector>

namespace needle::kernels {

// An archive's 28 levels: those for 2, 3 and 4 bits, each set ascending and divided by sqrt(group).
// They are fitted to a fixed sample, which is why they are not quite symmetric.
std::vector<float> fit_codebooks(std::size_t group);

}  // namespace needle::kernels
