#include "decode/decoder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "needle/model/softmax.h"

namespace needle::chat {
namespace {

// Reasoning is closed when this many tokens are left, or half the budget if that is more.
constexpr std::size_t kTokensKeptForCall = 32;

constexpr std::ptrdiff_t kRunnersUp = 3;

void forbid_all_but(const TokenMask& allowed, std::span<float> logits) {
  for (std::size_t first = 0; first < logits.size(); first += 64) {
    const std::span<float> some =
        logits.subspan(first, std::min<std::size_t>(64, logits.size() - first));
    const std::uint64_t word = allowed.words[first / 64];
    if (word == 0) {
      std::ranges::fill(some, -INFINITY);
      continue;
    }
    for (std::uint64_t rest = ~word; rest != 0; rest &= rest - 1)
      if (const auto i = static_cast<std::size_t>(std::countr_zero(rest)); i < some.size())
        some[i] = -INFINITY;
  }
}

}  // namespace

Decoder::Decoder(const LanguageModel& model, const Grammar* grammar, bool after_tool_result,
                 const DecodeOptions& options, std::size_t budget, std::span<const TokenId> opening)
    : model_(model),
      kernels_(model.model().kernels()),
      markers_(grammar != nullptr ? &model.markers() : nullptr),
      think_(options.think),
      may_call_(options.expect != Expect::prose),
      may_write_prose_(options.expect == Expect::prose ||
                       (options.expect == Expect::automatic && after_tool_result)),
      explains_(options.explain),
      budget_(budget),
      top_count_(options.top_logprobs),
      stops_(options.stop),
      sampler_(options.sampling),
      stream_(options.on_text) {
  if (grammar != nullptr && options.grammar) matcher_.emplace(*grammar);
  if (think_ == Think::automatic && !may_write_prose_ && model.geometry().generation == 3)
    think_ = Think::on;
  tokens_.reserve(budget);
  logprobs_.reserve(budget);
  if (budget == 0) finish(End::out_of_tokens);
  for (const TokenId token : opening) write(token);
  write_forced_tokens();
}

void Decoder::observe(std::span<float> logits) {
  if (top_count_ > 0) record_likeliest(logits);
  if (logprobs_.size() < tokens_.size()) {
    logprobs_.push_back(model::Softmax(kernels_, logits).log_of(logits[tokens_[logprobs_.size()]]));
    return;
  }
  try {
    choose(logits);
  } catch (const Error& error) {
    fault_ = error;
    finish(End::fault);
  }
  write_forced_tokens();
}

void Decoder::choose(std::span<float> logits) {
  const model::Softmax own(kernels_, logits);
  own.expect_finite();
  model::Softmax permitted = own;
  if (matcher_) {
    fill_allowed();
    forbid_all_but(allowed_, logits);
    permitted = model::Softmax(kernels_, logits);
    if (!permitted.is_finite()) fail("the tokenizer has no token for what the call needs next");
  }
  const TokenId token = sampler_.draw(logits, static_cast<TokenId>(permitted.likeliest()));
  if (model_.is_stop(token)) return finish(End::stopped);

  const double share = permitted.log_of(logits[token]);
  sum_of_all_ += share;
  if (phase_ == Phase::call) {
    least_in_call_ = std::min(least_in_call_, share);
    record_choice(token, own, permitted, logits);
  }
  logprobs_.push_back(own.log_of(logits[token]));
  write(token);
}

void Decoder::record_choice(TokenId token, const model::Softmax& own,
                            const model::Softmax& permitted, std::span<const float> logits) {
  const auto candidate = [&](TokenId id) {
    return TokenChoice::Candidate{id, std::exp(permitted.log_of(logits[id]))};
  };
  TokenChoice& choice = call_choices_.emplace_back(TokenChoice{call_->size(), candidate(token)});
  if (const auto wanted = static_cast<TokenId>(own.likeliest()); logits[wanted] == -INFINITY)
    choice.refused = {wanted, own.largest_probability(),
                      matcher_->fitting_length(model_.tokenizer().bytes(wanted))};
  if (!explains_) return;

  std::vector<TokenId> others;
  for (TokenId id = 0; id < logits.size(); ++id)
    if (id != token && logits[id] > -INFINITY) others.push_back(id);
  const auto end = others.begin() + std::min(std::ssize(others), kRunnersUp);
  std::ranges::partial_sort(others, end, std::greater(), [&](TokenId id) { return logits[id]; });
  std::transform(others.begin(), end, std::back_inserter(choice.runners_up), candidate);
}

void Decoder::record_likeliest(std::span<const float> logits) {
  std::vector<LikelyToken>& top = top_logprobs_.emplace_back();
  const model::Softmax own(kernels_, logits);
  if (!own.is_finite()) return;
  std::vector<TokenId> ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto end = ids.begin() + static_cast<std::ptrdiff_t>(std::min(top_count_, ids.size()));
  std::ranges::partial_sort(ids, end, std::greater(), [&](TokenId id) { return logits[id]; });
  for (auto id = ids.begin(); id != end; ++id) top.push_back({*id, own.log_of(logits[*id])});
}

void Decoder::fill_allowed() {
  if (phase_ == Phase::call) return matcher_->fill_allowed(model_.token_trie(), allowed_);
  if (phase_ == Phase::reasoning || may_write_prose_)
    allowed_ = model_.text_tokens();
  else
    allowed_.clear(model_.geometry().logit_count());
  if (phase_ == Phase::reasoning) return allowed_.insert(markers_->think_end);

  if (phase_ == Phase::opening && think_ != Think::off) allowed_.insert(markers_->think);
  if (may_call_) allowed_.insert(markers_->call);
  if (!may_write_prose_) return;
  allowed_.insert(markers_->turn_end);
  if (model_.tokenizer().eos() < model_.geometry().logit_count())
    allowed_.insert(model_.tokenizer().eos());
}

std::optional<TokenId> Decoder::forced_token() const {
  switch (phase_) {
    case Phase::opening:
      if (think_ == Think::on) return markers_->think;
      if (think_ == Think::off && !may_write_prose_) return markers_->call;
      break;
    case Phase::reasoning:
      if (loops_.has_found_loop() ||
          budget_ - tokens_.size() <= std::max(budget_ / 2, kTokensKeptForCall))
        return markers_->think_end;
      break;
    case Phase::free:
      if (!may_write_prose_)
        return tokens_.back() == markers_->think_end ? markers_->newline : markers_->call;
      break;
    case Phase::call:
      if (matcher_->is_complete()) return markers_->call_end;
      break;
  }
  return std::nullopt;
}

void Decoder::write_forced_tokens() {
  while (matcher_ && end_ == End::none) {
    const std::optional<TokenId> token = forced_token();
    if (!token) return;
    write(*token);
  }
}

void Decoder::write(TokenId token) {
  const std::string_view bytes = model_.tokenizer().bytes(token);
  const Part part = follow(token, bytes);
  tokens_.push_back(token);
  if (part != Part::prose) {
    stream_prose(prose_.size());
    stream_.write(part, bytes);
  } else if (const std::optional<std::size_t> stop = stops_.find(prose_, prose_streamed_)) {
    prose_.resize(*stop);
    return finish(End::stopped);
  } else {
    stream_prose(stops_.settled_length(prose_, prose_streamed_));
  }
  if (matcher_ && part == Part::reasoning) loops_.observe(tokens_);
  if (matcher_ && part == Part::call) check_for_repeat();
  if (matcher_ && call_closed_) return finish(End::stopped);
  if (tokens_.size() == budget_) finish(End::out_of_tokens);
}

// Moves past a token, and says what it was. With no grammar the model may write markers anywhere:
// the first reasoning and the first call block count, and the rest is prose.
Part Decoder::follow(TokenId token, std::string_view bytes) {
  const auto enter = [this](Phase phase) {
    phase_ = phase;
    return Part::marker;
  };
  if (markers_ != nullptr) {
    if (token == markers_->think && phase_ == Phase::opening) {
      reasoning_.emplace();
      return enter(Phase::reasoning);
    }
    if (token == markers_->think_end && phase_ == Phase::reasoning) return enter(Phase::free);
    if (token == markers_->call && !call_) {
      call_.emplace();
      call_start_ = tokens_.size() + 1;
      return enter(Phase::call);
    }
    if (token == markers_->call_end && phase_ == Phase::call) {
      call_closed_ = true;
      return enter(Phase::free);
    }
  }
  if (phase_ == Phase::reasoning) {
    *reasoning_ += bytes;
    return Part::reasoning;
  }
  if (phase_ == Phase::call) {
    if (matcher_ && !matcher_->accept(bytes))
      fail("the grammar refused a token that it had allowed");
    *call_ += bytes;
    return Part::call;
  }
  phase_ = Phase::free;
  if (!tokens_.empty() && markers_ != nullptr && tokens_.back() == markers_->think_end &&
      token == markers_->newline)
    return Part::marker;
  prose_ += bytes;
  return Part::prose;
}

void Decoder::stream_prose(std::size_t end) {
  if (end > prose_streamed_)
    stream_.write(Part::prose,
                  std::string_view(prose_).substr(prose_streamed_, end - prose_streamed_));
  prose_streamed_ = end;
}

// A call that repeats an earlier one is a loop starting. The list ends before it.
void Decoder::check_for_repeat() {
  const std::span<const std::size_t> ends = matcher_->call_ends();
  const auto call = [&](std::size_t i) {
    const std::size_t start = i == 0 ? 1 : ends[i - 1] + 1;
    return matcher_->text().substr(start, ends[i] - start);
  };
  for (; calls_checked_ < ends.size(); ++calls_checked_) {
    for (std::size_t earlier = 0; earlier < calls_checked_; ++earlier) {
      if (call(earlier) != call(calls_checked_)) continue;
      if (!matcher_->is_complete())
        model_.tokenizer().encode("]", closing_, {.dummy_prefix = false});
      closing_.push_back(markers_->call_end);
      call_->replace(ends[calls_checked_ - 1], std::string::npos, "]");
      call_closed_ = true;
      return;
    }
  }
}

void Decoder::finish(End end) {
  end_ = end;
  stream_prose(prose_.size());
  stream_.flush();
}

std::optional<double> Decoder::certainty() const {
  if (tokens_.empty()) return std::nullopt;
  return std::exp(call_ ? least_in_call_ : sum_of_all_ / static_cast<double>(tokens_.size()));
}

}  // namespace needle::chat
