#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "needle/kernels/numpy_random.h"
#include "needle/kernels/quantize.h"

namespace needle::kernels {
namespace {

// Do not change these: published models were trained against the levels that they produce.
constexpr std::uint32_t kSeed = 0;
constexpr std::size_t kDraws = 400'000;
constexpr int kIterations = 200;

// A sample, bucketed by value and with running sums. It finds quantiles and partial sums without a
// full sort, which would take longer than the rest of a small build.
class Sample {
 public:
  explicit Sample(const std::vector<double>& draws)
      : values_(draws.size()), starts_(kBuckets + 1), sums_(kBuckets + 1) {
    for (const double draw : draws) {
      ++starts_[bucket_of(draw) + 1];
      sums_[bucket_of(draw) + 1] += draw;
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::partial_sum(sums_.begin(), sums_.end(), sums_.begin());
    std::vector<std::uint32_t> next = starts_;
    for (const double draw : draws) values_[next[bucket_of(draw)]++] = draw;
  }

  // The value that a sort would put at `rank`.
  double at_rank(std::size_t rank) const {
    const auto after = std::ranges::upper_bound(starts_, rank);
    std::vector<double> bucket(values_.begin() + after[-1], values_.begin() + after[0]);
    std::ranges::sort(bucket);
    return bucket[rank - after[-1]];
  }

  struct Total {
    double count = 0;
    double sum = 0;
  };

  // The count and the sum of the values that are at most `bound`.
  Total up_to(double bound) const {
    const std::size_t bucket = bucket_of(bound);
    Total total{static_cast<double>(starts_[bucket]), sums_[bucket]};
    for (std::size_t i = starts_[bucket]; i < starts_[bucket + 1]; ++i) {
      const double within = values_[i] <= bound ? 1 : 0;
      total = {total.count + within, total.sum + within * values_[i]};
    }
    return total;
  }

 private:
  static constexpr std::size_t kBuckets = 16384;  // over -4 to 4; the tails join the outermost

  static std::size_t bucket_of(double value) {
    return static_cast<std::size_t>(
        std::clamp((value + 4) * (kBuckets / 8.0), 0.0, kBuckets - 1.0));
  }

  std::vector<double> values_;
  std::vector<std::uint32_t> starts_;  // of each bucket, in values_
  std::vector<double> sums_;           // of the values before each bucket
};

std::vector<double> fit_levels(const Sample& sample, std::size_t count) {
  std::vector<double> levels(count);
  for (std::size_t i = 0; i < count; ++i)
    levels[i] = sample.at_rank((2 * i + 1) * kDraws / (2 * count));

  for (int iteration = 0; iteration < kIterations; ++iteration) {
    Sample::Total below;
    for (std::size_t i = 0; i < count; ++i) {
      const Sample::Total through =
          sample.up_to(i + 1 < count ? (levels[i] + levels[i + 1]) / 2 : HUGE_VAL);
      levels[i] = (through.sum - below.sum) / (through.count - below.count);
      below = through;
    }
  }
  return levels;
}

}  // namespace

std::vector<float> fit_codebooks(std::size_t group) {
  static const std::vector<double> fitted = [] {
    const Sample sample(numpy_randn(kSeed, kDraws));
    std::vector<double> all;
    for (const std::size_t count : {4, 8, 16})
      for (const double level : fit_levels(sample, count)) all.push_back(level);
    return all;
  }();

  const double root = std::sqrt(static_cast<double>(group));
  std::vector<float> levels(fitted.size());
  std::ranges::transform(fitted, levels.begin(),
                         [root](double level) { return static_cast<float>(level / root); });
  return levels;
}

}  // namespace needle::kernels
