#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

#include "decode/decoder.h"
#include "task.h"

namespace needle::chat {

using Clock = std::chrono::steady_clock;

// Reads a prompt, and then each token that a decoder writes after it.
class DecodeTask final : public Task {
 public:
  // The sequence holds some start of the prompt, short of its last token, and outlives this.
  DecodeTask(model::Sequence& sequence, std::vector<TokenId> prompt, Decoder decoder,
             std::size_t max_length);

  model::Sequence& sequence() override { return *sequence_; }
  const model::Sequence& sequence() const { return *sequence_; }
  const Decoder& decoder() const { return decoder_; }
  std::size_t prompt_length() const { return prompt_length_; }

  std::span<const TokenId> unread() const override;
  std::size_t last_of_prompt() const override { return prompt_length_ - 1; }
  bool wants_logits_after(std::size_t position) const override {
    return position + 1 >= prompt_length_ && decoder_.wants_logits(position + 1 - prompt_length_);
  }
  void observe(std::span<float> logits) override;

  // When the first logits came, which ends the prefill.
  Clock::time_point first_logits_time() const { return first_logits_; }

 private:
  void copy_answer();

  model::Sequence* sequence_;
  std::vector<TokenId> transcript_;  // the prompt, and the answer so far
  std::size_t prompt_length_;
  std::size_t max_length_;
  Decoder decoder_;
  Clock::time_point first_logits_;
};

}  // namespace needle::chat
