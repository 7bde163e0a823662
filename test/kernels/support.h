#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <random>
#include <span>
#include <vector>

#include "needle/kernels/dispatch.h"

namespace needle::kernels::test {

extern const KernelSet kImitatedVnni;  // on x86-64

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

inline Floats random_floats(std::mt19937& random, std::size_t count, float deviation = 1) {
  std::normal_distribution<float> normal(0, deviation);
  Floats values(count);
  for (float& value : values) value = normal(random);
  return values;
}

template <typename Values>
double largest_magnitude(const Values& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// The largest difference, over the largest expected magnitude. NaN counts as infinitely wrong.
template <typename Expected>
double relative_error(std::span<const float> got, const Expected& expected) {
  double worst = got.size() == expected.size() ? 0 : INFINITY;
  for (std::size_t i = 0; i < got.size() && i < expected.size(); ++i)
    worst = std::isnan(got[i]) ? INFINITY : std::max(worst, std::abs(double{got[i]} - expected[i]));
  return worst / largest_magnitude(expected);
}

}  // namespace needle::kernels::test
