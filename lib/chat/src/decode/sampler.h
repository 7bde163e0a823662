#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "needle/chat/decode_options.h"
#include "needle/formats/text/vocabulary.h"

namespace needle::chat {

// Draws tokens. A seed gives the same draws on every platform.
class TokenSampler {
 public:
  explicit TokenSampler(const SamplingOptions& options);

  // `likeliest` is the place of the largest logit. A token whose logit is -infinity is never drawn.
  TokenId draw(std::span<const float> logits, TokenId likeliest);

 private:
  struct Candidate {
    double weight;
    TokenId id;
  };

  void keep_likeliest();

  SamplingOptions options_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
};

}  // namespace needle::chat
