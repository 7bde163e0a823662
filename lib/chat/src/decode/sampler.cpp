#include "decode/sampler.h"

#include <algorithm>
#include <cmath>

namespace needle::chat {
namespace {

template <typename Candidates>
double total_weight(const Candidates& candidates) {
  double total = 0;
  for (const auto& candidate : candidates) total += candidate.weight;
  return total;
}

}  // namespace

TokenSampler::TokenSampler(const SamplingOptions& options) : options_(options) {
  if (options.temperature > 0) random_.seed(options.seed ? *options.seed : std::random_device()());
}

TokenId TokenSampler::draw(std::span<const float> logits, TokenId likeliest) {
  if (options_.temperature == 0) return likeliest;
  // Together, tokens this far down are less likely than the smallest step of the draw.
  constexpr double kNegligible = -50;
  candidates_.clear();
  candidates_.reserve(logits.size());
  for (TokenId id = 0; id < logits.size(); ++id) {
    const double exponent = (logits[id] - logits[likeliest]) / options_.temperature;
    if (exponent > kNegligible) candidates_.push_back({std::exp(exponent), id});
  }
  keep_likeliest();

  double left = static_cast<double>(random_() >> 11) * 0x1p-53 * total_weight(candidates_);
  for (const Candidate& candidate : candidates_) {
    left -= candidate.weight;
    if (left < 0) return candidate.id;
  }
  return likeliest;
}

// Top-k, then top-p of what is left.
void TokenSampler::keep_likeliest() {
  const auto likelier = [](const Candidate& a, const Candidate& b) {
    return a.weight != b.weight ? a.weight > b.weight : a.id < b.id;
  };
  if (options_.top_k != 0 && options_.top_k < candidates_.size()) {
    std::ranges::partial_sort(
        candidates_, candidates_.begin() + static_cast<std::ptrdiff_t>(options_.top_k), likelier);
    candidates_.resize(options_.top_k);
  }
  if (options_.top_p >= 1) return;
  double wanted = options_.top_p * total_weight(candidates_);
  std::ranges::sort(candidates_, likelier);
  std::size_t kept = 0;
  do wanted -= candidates_[kept++].weight;
  while (wanted > 0 && kept < candidates_.size());
  candidates_.resize(kept);
}

}  // namespace needle::chat
