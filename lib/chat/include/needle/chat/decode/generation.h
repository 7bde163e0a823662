#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

#include "needle/chat/decode/answer.h"
#include "needle/model/sequence.h"

namespace needle {

using Clock = std::chrono::steady_clock;

// A prompt and its answer, as a sequence reads them. Engine::step moves it along.
class Generation {
 public:
  // The sequence holds some start of the prompt, short of its last token.
  Generation(model::Sequence& sequence, std::vector<TokenId> prompt, Answer answer,
             std::size_t max_length);

  model::Sequence& sequence() const { return *sequence_; }
  const Answer& answer() const { return answer_; }
  std::size_t prompt_length() const { return prompt_length_; }

  // What the sequence has to read next. It is empty when all is done.
  std::span<const TokenId> unread() const;
  bool is_finished() const { return unread().empty(); }

  // Whether the logits after the token at `position` must be given to observe(), in order.
  bool wants_logits_after(std::size_t position) const {
    return position + 1 >= prompt_length_ && answer_.wants_logits(position + 1 - prompt_length_);
  }
  void observe(std::span<float> logits);

  // When the first logits came, which ends the prefill.
  Clock::time_point first_logits_time() const { return first_logits_; }

 private:
  void copy_answer();

  model::Sequence* sequence_;
  std::vector<TokenId> transcript_;  // the prompt, and the answer so far
  std::size_t prompt_length_;
  std::size_t max_length_;
  Answer answer_;
  Clock::time_point first_logits_;
};

}  // namespace needle
