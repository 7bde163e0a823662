#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "decode/verdict.h"
#include "planner.h"

namespace needle::chat {
namespace {

bool starts_with(std::span<const TokenId> tokens, std::span<const TokenId> start) {
  return start.size() <= tokens.size() && std::ranges::equal(tokens.first(start.size()), start);
}

std::optional<double> per_second(std::size_t count, Clock::duration time) {
  if (count == 0 || time <= Clock::duration::zero()) return std::nullopt;
  return static_cast<double>(count) / std::chrono::duration<double>(time).count();
}

void append(std::vector<std::string>& to, const std::vector<std::string>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

// One turn: it plans the prompt, gets the state after the prefix, decodes, and adds the answer to
// the history.
class TurnJob final : public Job {
 public:
  TurnJob(std::shared_ptr<History> history, Input input, DecodeOptions options,
          Conversation::OnReply on_reply);

 private:
  std::size_t length(Caches& caches) const override { return planner_.length(caches); }
  Task* next_task(Caches& caches) override;
  void fail(const std::exception_ptr& failure) override;

  std::size_t start_decoding(Caches& caches, const Grammar* grammar,
                             std::span<const TokenId> opening = {});
  void enforce_triggers(Caches& caches);
  bool lost_sight_of_request();
  Evidence gather_evidence();
  Prompt answer_to_keep(const Reply& reply);
  std::string results_text() const;
  Reply conclude(Caches& caches);

  std::shared_ptr<History> history_;
  Input input_;
  DecodeOptions options_;
  Conversation::OnReply on_reply_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> prefill_end_;  // set when the first answer is finished

  Planner planner_;
  std::unique_ptr<model::Sequence> sequence_;
  std::unique_ptr<DecodeTask> decoding_;
  std::size_t tokens_computed_ = 0;  // of the prompt
};

TurnJob::TurnJob(std::shared_ptr<History> history, Input input, DecodeOptions options,
                 Conversation::OnReply on_reply)
    : history_(std::move(history)),
      input_(std::move(input)),
      options_(std::move(options)),
      on_reply_(std::move(on_reply)),
      planner_(*history_, input_, options_) {}

Task* TurnJob::next_task(Caches& caches) {
  if (!decoding_) {
    if (Task* task = planner_.next_task(caches)) return task;
    if (Task* task = planner_.read_prefix(caches)) return task;
    const Offer* offer = planner_.plan().offer.get();
    tokens_computed_ = planner_.tokens_computed() +
                       start_decoding(caches, offer != nullptr ? &offer->grammar : nullptr);
  }
  if (decoding_->is_finished() && !prefill_end_) {
    prefill_end_ = decoding_->first_logits_time();
    enforce_triggers(caches);
  }
  if (!decoding_->is_finished()) return decoding_.get();
  Reply reply = conclude(caches);
  std::exchange(on_reply_, nullptr)(std::move(reply));
  return nullptr;
}

// An Error is a refusal, unless it is the callback's own.
void TurnJob::fail(const std::exception_ptr& failure) {
  history_->last_turn_failed = history_->last_turn_failed || on_reply_ != nullptr;
  try {
    try {
      std::rethrow_exception(failure);
    } catch (const Error& error) {
      if (!on_reply_) throw;
      std::exchange(on_reply_, nullptr)(Reply::refusal(error));
    }
  } catch (...) {
    Job::fail(std::current_exception());
  }
}

// It goes on from the last turn's sequence, if the prompt starts with all of that. Returns how many
// of the prompt's tokens are left to read.
std::size_t TurnJob::start_decoding(Caches& caches, const Grammar* grammar,
                                    std::span<const TokenId> opening) {
  const Plan& plan = planner_.plan();
  const std::vector<TokenId>& prompt = plan.prompt.ids;
  sequence_ = std::move(history_->sequence);
  if (!sequence_ || !starts_with(std::span(prompt).first(prompt.size() - 1), sequence_->tokens())) {
    sequence_ = std::make_unique<model::Sequence>(caches.prefixes.new_sequence(plan.prefix_length));
    if (history_->prefix) sequence_->start_from(history_->prefix);
  }
  if (!history_->engine.options().kv_window) sequence_->set_anchors(plan.request_starts);
  decoding_ = std::make_unique<DecodeTask>(
      *sequence_, prompt,
      Decoder(history_->model(), grammar, input_.is_tool_result, options_, plan.budget, opening),
      prompt.size() + plan.budget);
  return prompt.size() - sequence_->length();
}

// The model first answers freely, so that a request may ask for other tools besides one that it
// triggers. If that answer calls no triggered tool, its calls are written again after the same
// reasoning, with only those tools to choose from.
void TurnJob::enforce_triggers(Caches& caches) {
  Plan& plan = planner_.plan();
  const Decoder& decoder = decoding_->decoder();
  if (!plan.offer || !plan.offer->triggered_grammar || !decoder.call_text()) return;
  Json calls = Json::Array();
  try {
    calls = Json::parse(*decoder.call_text());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): calls that were cut short are no calls
  }
  plan.offer->restore(calls);
  std::vector<std::string> called;
  for (const Json& call : calls.as_array()) called.push_back(call.at("name").as_string());
  if (std::ranges::find_first_of(called, plan.offer->triggered) != called.end()) return;
  if (!called.empty())
    plan.warnings.push_back(
        fmt::format("a trigger demands {}, which takes the place of the model's {}",
                    fmt::join(plan.offer->triggered, " or "), fmt::join(called, ", ")));

  const std::vector<TokenId> opening(decoder.before_calls().begin(), decoder.before_calls().end());
  options_.on_text = nullptr;  // it has heard the reasoning
  start_decoding(caches, &*plan.offer->triggered_grammar, opening);
}

// Whether the start of the request had left the window when the model came to its calls, or to an
// answer that has none.
bool TurnJob::lost_sight_of_request() {
  const Plan& plan = planner_.plan();
  if (plan.request_starts.empty()) return false;
  const std::size_t start = plan.request_starts.back();
  const std::size_t position =
      plan.prompt.ids.size() - 1 + decoding_->decoder().before_calls().size();

  const Geometry& geometry = history_->model().geometry();
  bool has_global_layer = false;
  for (std::size_t layer = 0; layer < geometry.layers; ++layer)
    has_global_layer = has_global_layer || geometry.is_global(layer);
  if (!has_global_layer && position - start >= geometry.sliding_window) return true;

  const model::Window& window = sequence_->window();
  const std::size_t first_seen = window.start(position);
  return first_seen > start && std::ranges::none_of(window.sinks, [&](PositionRange sink) {
           return sink.first <= start && sink.end >= first_seen;
         });
}

// The system text is the caller's, without any day that the planner added.
Evidence TurnJob::gather_evidence() {
  const Plan& plan = planner_.plan();
  Evidence evidence{
      .system = history_->system, .now = plan.now, .request_was_cut = lost_sight_of_request()};
  // Beside a response format, the answer may be that in place of a call.
  evidence.demands_a_call = plan.offer && history_->toolbox->options().calls.least > 0 &&
                            std::ranges::none_of(plan.offer->tools, &Tool::extracts);
  const auto add = [&](const Input& input) {
    (input.is_tool_result ? evidence.results : evidence.earlier_requests).push_back(input.text);
  };
  for (std::size_t i = plan.dropped_turns; i < history_->turns.size(); ++i)
    add(history_->turns[i].input);
  add(input_);
  evidence.request = history_->last_request(input_);
  evidence.follows_results = input_.is_tool_result;
  for (const Turn* turn : history_->turns_of_request(input_))
    evidence.made.insert(evidence.made.end(), turn->calls.begin(), turn->calls.end());
  if (!evidence.earlier_requests.empty()) evidence.earlier_requests.pop_back();  // that same one
  return evidence;
}

// The model's own tokens, unless a call was corrected or withheld. Then later turns must see what
// was delivered, since that is what a result or a follow-up is about.
Prompt TurnJob::answer_to_keep(const Reply& reply) {
  const LanguageModel& model = history_->model();
  if (!reply.corrected.empty() || !reply.suppressed_calls.empty()) {
    Json calls = reply.calls;
    planner_.plan().offer->show(calls);
    return answer_prompt(model, reply.prose, calls.dump(), reply.reasoning.value_or(""));
  }
  const std::span<const TokenId> closing = decoding_->decoder().closing();
  Prompt said{.ids = reply.token_ids};
  said.ids.insert(said.ids.end(), closing.begin(), closing.end());
  said.ids.push_back(model.markers().turn_end);
  said.text = model.tokenizer().decode(said.ids, false);
  return said;
}

// Of all the results since the request. One that is no JSON list stands for itself.
std::string TurnJob::results_text() const {
  Json::Array results;
  const auto add = [&results](const Input& input) {
    if (!input.is_tool_result) return;
    try {
      const Json list = Json::parse(input.text);
      results.insert(results.end(), list.as_array().begin(), list.as_array().end());
    } catch (const Error&) {
      results.emplace_back(input.text);
    }
  };
  for (const Turn* turn : history_->turns_of_request(input_)) add(turn->input);
  add(input_);
  return text_of_results(results);
}

Reply TurnJob::conclude(Caches& caches) {
  const Clock::time_point end = Clock::now();
  const Plan& plan = planner_.plan();
  const Decoder& decoder = decoding_->decoder();
  const LanguageModel& model = history_->model();
  std::deque<Turn>& turns = history_->turns;
  // In a batch, the conversation may have been reset meanwhile.
  const auto first_kept =
      turns.begin() + static_cast<std::ptrdiff_t>(std::min(plan.dropped_turns, turns.size()));

  Reply reply = judge(model, *decoding_,
                      {plan.offer.get(), gather_evidence(), !input_.is_tool_result, options_});
  reply.cached_tokens = plan.prompt.ids.size() - std::min(plan.prompt.ids.size(), tokens_computed_);
  append(reply.warnings, plan.warnings);
  append(reply.warnings, caches.disk.take_warnings());
  if (reply.ran_out_of_tokens && plan.budget < options_.max_new_tokens)
    reply.warnings.push_back(
        fmt::format("the model's {} positions left room for {} new tokens, not {}",
                    model.geometry().max_seq_len, plan.budget, options_.max_new_tokens));
  if (!decoder.logprobs().empty()) {
    const Clock::time_point middle = prefill_end_.value_or(end);
    reply.prefill_tps = per_second(tokens_computed_, middle - start_);
    reply.decode_tps = per_second(decoder.tokens().size() - 1, end - middle);
  }

  if (input_.is_tool_result && reply.calls.empty() && !reply.withholds_an_order())
    reply.results_text = results_text();

  history_->last_turn_failed = !reply.succeeded();
  if (history_->toolbox && reply.succeeded()) {
    turns.erase(turns.begin(), first_kept);
    history_->add(input_, answer_to_keep(reply), reply.calls);
    history_->sequence = std::move(sequence_);
  }
  return reply;
}

}  // namespace

std::shared_ptr<Job> start_turn(std::shared_ptr<History> history, Input input,
                                DecodeOptions options, Conversation::OnReply on_reply) {
  return std::make_shared<TurnJob>(std::move(history), std::move(input), std::move(options),
                                   std::move(on_reply));
}

}  // namespace needle::chat
