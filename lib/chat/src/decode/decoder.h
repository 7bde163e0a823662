// The rules of decoding: which token may follow which, and when an answer is over.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "decode/sampler.h"
#include "decode/watchers.h"
#include "needle/chat/language_model.h"
#include "needle/chat/reply.h"
#include "needle/grammar/matcher.h"
#include "needle/model/softmax.h"

namespace needle::chat {

// How one token of the call block was chosen.
struct TokenChoice {
  struct Candidate {
    TokenId token;
    float probability;  // among the tokens that the grammar allowed
  };
  // The model's likeliest token, which the grammar refused.
  struct Refused {
    TokenId token;
    float probability;          // among all tokens
    std::size_t fitting_bytes;  // of its start, which the grammar would have taken
  };

  std::size_t offset;  // in the call block's text
  Candidate chosen;
  std::optional<Refused> refused;
  std::vector<Candidate> runners_up;  // only for DecodeOptions::explain
};

// Writes one answer, a token at a time, from the model's logits.
//
// A token that the rules leave no choice about is added at once, ahead of its logits. The model can
// then read it in the same pass as the token before, and its log-probability is filled in later.
class Decoder {
 public:
  enum class End { none, stopped, out_of_tokens, fault };

  // `grammar` is null for raw text, and is only followed if the options say so.
  // The answer starts with `opening`, which is the before_calls() of one with the same budget.
  Decoder(const LanguageModel& model, const Grammar* grammar, bool after_tool_result,
          const DecodeOptions& options, std::size_t budget, std::span<const TokenId> opening = {});

  // Takes the logits for the first token that has none yet, which it chooses if it is not written.
  // They are scratch from here on.
  void observe(std::span<float> logits);

  // Whether token `index` is waiting for its logits.
  bool wants_logits(std::size_t index) const {
    return index < tokens_.size() || (index == tokens_.size() && end_ == End::none);
  }

  End end() const { return end_; }
  const Error& fault() const { return *fault_; }

  // Without the token that stopped it.
  std::span<const TokenId> tokens() const { return tokens_; }
  std::span<const float> logprobs() const { return logprobs_; }
  const std::vector<std::vector<LikelyToken>>& top_logprobs() const { return top_logprobs_; }

  // The tokens up to and including the marker that opens the call block. Empty if there is none.
  std::span<const TokenId> before_calls() const { return tokens().first(call_start_); }

  // What closes a call block that was cut short at a repeated call.
  std::span<const TokenId> closing() const { return closing_; }
  bool repeated_a_call() const { return !closing_.empty(); }

  const std::optional<std::string>& reasoning() const { return reasoning_; }
  const std::string& prose() const { return prose_; }
  const std::optional<std::string>& call_text() const { return call_; }
  bool call_is_closed() const { return call_closed_; }
  std::span<const TokenChoice> call_choices() const { return call_choices_; }
  bool reasoning_looped() const { return loops_.has_found_loop(); }

  // The least probability of a token in the call block, among those allowed there. With no such
  // block, the geometric mean of all. Empty if there are no tokens.
  std::optional<double> certainty() const;

 private:
  enum class Phase { opening, reasoning, free, call };

  void choose(std::span<float> logits);
  void record_likeliest(std::span<const float> logits);
  void fill_allowed();
  void record_choice(TokenId token, const model::Softmax& own, const model::Softmax& permitted,
                     std::span<const float> logits);
  void write(TokenId token);
  Part follow(TokenId token, std::string_view bytes);
  void stream_prose(std::size_t end);
  void check_for_repeat();
  std::optional<TokenId> forced_token() const;
  void write_forced_tokens();
  void finish(End end);

  const LanguageModel& model_;
  const kernels::KernelSet& kernels_;
  const Markers* markers_;          // null for raw text
  std::optional<Matcher> matcher_;  // absent when nothing is masked or forced
  Think think_;
  bool may_call_;
  bool may_write_prose_;
  bool explains_;
  std::size_t budget_;
  std::size_t top_count_;
  StopFinder stops_;
  TokenSampler sampler_;
  TextStream stream_;
  TokenMask allowed_;

  Phase phase_ = Phase::opening;
  End end_ = End::none;
  std::optional<Error> fault_;
  std::vector<TokenId> tokens_;
  std::vector<float> logprobs_;
  std::vector<std::vector<LikelyToken>> top_logprobs_;
  std::vector<TokenId> closing_;
  std::optional<std::string> reasoning_;
  std::string prose_;
  std::size_t prose_streamed_ = 0;  // the rest may be the start of a stop sequence
  std::optional<std::string> call_;
  std::size_t call_start_ = 0;  // among the tokens
  bool call_closed_ = false;
  std::vector<TokenChoice> call_choices_;
  LoopDetector loops_;
  std::size_t calls_checked_ = 0;
  double least_in_call_ = 0;  // a log-probability, like the next
  double sum_of_all_ = 0;
};

}  // namespace needle::chat
