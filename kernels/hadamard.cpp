#include "needle/kernels/hadamard.h"

#include <cmath>

namespace needle::kernels {

void hadamard(std::span<float> x) {
  for (std::size_t step = 1; step < x.size(); step *= 2) {
    for (std::size_t block = 0; block < x.size(); block += 2 * step) {
      for (std::size_t i = block; i < block + step; ++i) {
        const float difference = x[i] - x[i + step];
        x[i] += x[i + step];
        x[i + step] = difference;
      }
    }
  }
  const float scale = 1 / std::sqrt(static_cast<float>(x.size()));
  for (float& value : x) value *= scale;
}

}  // namespace needle::kernels
