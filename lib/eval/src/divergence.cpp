#include "needle/eval/divergence.h"

#include <algorithm>
#include <cmath>

#include "needle/chat/language_model.h"

namespace needle {
namespace {

// In double, as a good archive's divergence is near the rounding error of floats.
double log_total(std::span<const float> logits) {
  const double peak = *std::ranges::max_element(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - peak);
  return peak + std::log(total);
}

// Calls visit(logits) with the logits that come before each token of the answer.
template <typename Visit>
void follow(Engine& engine, const Conversation::Preview& preview, std::span<const TokenId> answer,
            Visit visit) {
  std::vector<TokenId> tokens = preview.ids;
  tokens.insert(tokens.end(), answer.begin(), answer.end() - 1);
  engine.score(std::move(tokens), preview.prefix_length, preview.ids.size() - 1, visit);
}

}  // namespace

double kl_divergence(std::span<const float> reference, std::span<const float> other) {
  const double reference_total = log_total(reference);
  const double other_total = log_total(other);
  double sum = 0;
  for (std::size_t i = 0; i < reference.size(); ++i) {
    const double log_p = reference[i] - reference_total;
    sum += std::exp(log_p) * (log_p - (other[i] - other_total));
  }
  return std::max(sum, 0.0);
}

bool share_tokens(const LanguageModel& a, const LanguageModel& b) {
  if (a.geometry().logit_count() != b.geometry().logit_count() ||
      a.tokenizer().size() != b.tokenizer().size())
    return false;
  for (TokenId id = 0; id < a.tokenizer().size(); ++id)
    if (a.tokenizer().bytes(id) != b.tokenizer().bytes(id)) return false;
  return true;
}

bool Divergence::add(const Conversation::Preview& prompt, std::span<const TokenId> answer) {
  if (prompt.ids.size() + answer.size() > other_.model().geometry().max_seq_len) return false;
  if (answer.empty()) return true;

  reference_logits_.clear();
  follow(reference_, prompt, answer, [&](std::span<const float> logits) {
    reference_logits_.insert(reference_logits_.end(), logits.begin(), logits.end());
  });
  std::span<const float> rows = reference_logits_;
  follow(other_, prompt, answer, [&](std::span<const float> logits) {
    sum_ += kl_divergence(rows.first(logits.size()), logits);
    rows = rows.subspan(logits.size());
  });
  tokens_ += answer.size();
  return true;
}

std::optional<double> Divergence::mean() const {
  if (tokens_ == 0) return std::nullopt;
  return sum_ / static_cast<double>(tokens_);
}

}  // namespace needle
