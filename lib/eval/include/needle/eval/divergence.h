// How far one model's next-token distribution is from another's, along given answers.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "needle/chat/conversation.h"

namespace needle {

// KL(softmax(reference) || softmax(other)), in nats, for two rows of finite logits.
double kl_divergence(std::span<const float> reference, std::span<const float> other);

// Whether each logit of the two models stands for the same token.
bool share_tokens(const LanguageModel& a, const LanguageModel& b);

class Divergence {
 public:
  // The models share their tokens, and outlive this.
  Divergence(Engine& reference, Engine& other) : reference_(reference), other_(other) {}

  // Both read the prompt and then the answer, each with its own window and the prefix pinned, as
  // when it generates. False, and nothing counts, if the other model has too few positions.
  [[nodiscard]] bool add(const Conversation::Preview& prompt, std::span<const TokenId> answer);

  // Over every token of every answer. Empty if there were none.
  std::optional<double> mean() const;

 private:
  Engine& reference_;
  Engine& other_;
  std::vector<float> reference_logits_;  // [answer tokens, logit_count]
  double sum_ = 0;
  std::size_t tokens_ = 0;
};

}  // namespace needle
