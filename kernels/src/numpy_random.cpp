#include "needle/kernels/numpy_random.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

namespace needle::kernels {
namespace {

// In [0, 1), from 53 bits of two outputs.
double uniform(std::mt19937& generator) {
  const auto high = static_cast<std::int64_t>(generator() >> 5);
  const auto low = static_cast<std::int64_t>(generator() >> 6);
  return static_cast<double>(high << 26 | low) * 0x1p-53;
}

}  // namespace

// Marsaglia's polar method, which makes two at a time.
std::vector<double> numpy_randn(std::uint32_t seed, std::size_t count) {
  std::mt19937 generator(seed);
  std::vector<double> draws;
  draws.reserve(count + 1);
  while (draws.size() < count) {
    const double x = 2 * uniform(generator) - 1;
    const double y = 2 * uniform(generator) - 1;
    const double s = x * x + y * y;
    if (s >= 1 || s == 0) continue;
    const double factor = std::sqrt(-2 * std::log(s) / s);
    draws.push_back(factor * y);
    draws.push_back(factor * x);
  }
  draws.resize(count);
  return draws;
}

std::vector<std::uint32_t> numpy_permutation(std::uint32_t seed, std::size_t count) {
  std::mt19937 generator(seed);
  std::vector<std::uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = count; i-- > 1;) {
    const std::size_t mask = std::bit_ceil(i + 1) - 1;
    std::size_t other = generator() & mask;
    while (other > i) other = generator() & mask;
    std::swap(order[i], order[other]);
  }
  return order;
}

}  // namespace needle::kernels
