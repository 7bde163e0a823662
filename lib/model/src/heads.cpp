#include "needle/model/heads.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "needle/kernels/kernel_set.h"

namespace needle::model {
namespace {

constexpr float kLowest = std::numeric_limits<float>::lowest();

// Replaces scores by their softmax.
void softmax(std::span<float> scores) {
  const float peak = *std::ranges::max_element(scores);
  float total = 0;
  for (float& score : scores) total += score = std::exp(score - peak);
  for (float& score : scores) score /= total;
}

}  // namespace

HeadPools::HeadPools(const Model& model, const HeadWeights& weights)
    : model_(&model),
      weights_(&weights),
      d_(model.geometry().d),
      cells_(model.geometry().layers + 1),
      stride_(kernels::round_up(d_ + fields, kernels::kCacheLine / sizeof(float))),
      scale_(1 / std::sqrt(static_cast<float>(d_))),
      state_(cells_ * probes() * stride_) {
  clear();
}

void HeadPools::clear() {
  std::ranges::fill(state_, 0.0F);
  for (std::size_t i = 0; i < state_.size(); i += stride_) state_[i + d_ + peak] = kLowest;
}

void HeadPools::add(std::size_t cell, const float* values) {
  const kernels::KernelSet& kernels = model_->kernels();
  const float* rows =
      weights_->probes + (model_->geometry().generation == 2 ? 0 : cell * probes() * d_);
  const std::size_t count = probes();
  float scores[Head::kMaxProbes];
  for (std::size_t probe = 0; probe < count; ++probe)
    scores[probe] = kernels.dot(values, rows + probe * d_, d_) * scale_;

  // Weights are kept relative to the highest score so far.
  for (std::size_t probe = 0; probe < count; ++probe) {
    float* sum = &state_[(cell * probes() + probe) * stride_];
    float* field = sum + d_;
    const float score = scores[probe];
    const float lesser = std::exp(-std::abs(score - field[peak]));
    const float old_weight = score > field[peak] ? lesser : 1;
    const float weight = score > field[peak] ? 1 : lesser;
    kernels.scale_add(sum, old_weight, values, weight, d_);
    field[total] = field[total] * old_weight + weight;
    field[peak] = std::max(field[peak], score);
  }
}

// Generation 2's softmax runs over every cell of every token. Keeping the cells apart until now
// makes the order of additions the same however the tokens were grouped.
std::vector<float> HeadPools::pool_across_cells() const {
  std::vector<float> pools(probes() * d_);
  std::vector<float> shares(cells_);
  for (std::size_t probe = 0; probe < probes(); ++probe) {
    if (pool(0, probe)[d_ + total] == 0) continue;  // there were only pad tokens
    for (std::size_t cell = 0; cell < cells_; ++cell)
      shares[cell] = pool(cell, probe)[d_ + peak] + std::log(pool(cell, probe)[d_ + total]);
    softmax(shares);
    for (std::size_t cell = 0; cell < cells_; ++cell)
      model_->kernels().scale_add(&pools[probe * d_], 1, pool(cell, probe),
                                  shares[cell] / pool(cell, probe)[d_ + total], d_);
  }
  return pools;
}

std::vector<float> HeadPools::pool_by_queries() const {
  const kernels::KernelSet& kernels = model_->kernels();
  const std::size_t count = cells_ * probes();

  // Pool i times factors[i] is gain * unit(its mean).
  std::vector<float> factors(count);
  for (std::size_t i = 0; i < count; ++i) {
    const float* sum = pool(0, i);
    const float to_mean = sum[d_ + total] == 0 ? 0 : 1 / sum[d_ + total];
    const float mean_square =
        kernels.dot(sum, sum, d_) * to_mean * to_mean / static_cast<float>(d_);
    factors[i] = weights_->gain[i] * to_mean / std::sqrt(mean_square + 1e-6F);
  }

  std::vector<float> pools(weights_->head.queries * d_);
  std::vector<float> shares(count);
  for (std::size_t q = 0; q < weights_->head.queries; ++q) {
    for (std::size_t i = 0; i < count; ++i)
      shares[i] = kernels.dot(pool(0, i), weights_->query + q * d_, d_) * factors[i] * scale_ +
                  weights_->row_bias[q * count + i];
    softmax(shares);
    for (std::size_t i = 0; i < count; ++i)
      kernels.scale_add(&pools[q * d_], 1, pool(0, i), shares[i] * factors[i], d_);
  }
  return pools;
}

std::vector<float> HeadPools::summary() const {
  return model_->geometry().generation == 2 ? pool_across_cells() : pool_by_queries();
}

std::vector<float> HeadPools::output() const {
  const std::vector<float> pools = summary();
  std::vector<float> row(weights_->proj.padded_cols());
  std::vector<float> out(weights_->head.outputs);
  for (std::size_t i = 0; i < out.size(); ++i) {
    weights_->proj.read(i, row.data());
    out[i] = model_->kernels().dot(row.data(), pools.data(), pools.size()) + weights_->bias[i];
  }
  if (kind() == HeadKind::embedding) scale_to_unit_length(out);
  return out;
}

void scale_to_unit_length(std::span<float> values) {
  double squares = 1e-12;
  for (const double value : values) squares += value * value;
  for (float& value : values) value = static_cast<float>(value / std::sqrt(squares));
}

}  // namespace needle::model
