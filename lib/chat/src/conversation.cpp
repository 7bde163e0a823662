#include "needle/chat/conversation.h"

#include <algorithm>

#include "decode/verdict.h"

namespace needle {
namespace {

std::size_t less(std::size_t a, std::size_t b) { return a - std::min(a, b); }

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

}  // namespace

Conversation::Conversation(Engine& engine, std::shared_ptr<Toolbox> toolbox, std::string system)
    : engine_(engine),
      model_(engine.model()),
      toolbox_(std::move(toolbox)),
      system_(std::move(system)) {}

Reply Conversation::ask(std::string_view text, const DecodeOptions& options) {
  Generation* generation = nullptr;
  try {
    generation = &begin(interpret(text), options);
  } catch (const Error& error) {
    return Reply::refusal(error);
  }
  while (!generation->is_finished()) engine_.step({&generation, 1});
  return finish();
}

Input Conversation::interpret(std::string_view text) const {
  if (turns_.empty() || !turns_.back().made_call) return {std::string(text)};
  try {
    const Json result = Json::parse(text);
    return {result.is_object() ? "[" + result.dump() + "]" : result.dump(), true};
  } catch (const Error&) {
    return {std::string(text)};
  }
}

Generation& Conversation::begin(Input input, const DecodeOptions& options) {
  const Clock::time_point start = Clock::now();
  current_.reset();
  Plan planned = plan(input, options);
  const std::vector<TokenId>& prompt = planned.preview.prompt.ids;
  const std::size_t to_compute = seek(prompt, planned.preview.prefix_length);
  Answer answer(model_, planned.offer ? &planned.offer->grammar : nullptr, input.is_tool_result,
                options, planned.budget);
  Generation generation(*sequence_, prompt, std::move(answer), prompt.size() + planned.budget);
  return current_
      .emplace(Current{std::move(input), std::move(planned), options, std::move(generation), start,
                       to_compute})
      .generation;
}

Reply Conversation::finish() {
  const Clock::time_point end = Clock::now();
  Current current = std::move(*current_);
  current_.reset();
  const Plan& planned = current.plan;
  const Answer& answer = current.generation.answer();
  turns_.erase(turns_.begin(), turns_.begin() + static_cast<std::ptrdiff_t>(planned.dropped_turns));

  std::vector<std::string_view> inputs{current.input.text};
  for (const Turn& turn : turns_) inputs.push_back(turn.input.text);
  Reply reply = judge(model_, current.generation,
                      {planned.offer.get(), std::move(inputs), last_request(current.input), system_,
                       !current.input.is_tool_result, current.options});
  append(reply.warnings, planned.preview.warnings);
  append(reply.warnings, engine_.take_warnings());
  if (reply.ran_out_of_tokens && planned.budget < current.options.max_new_tokens)
    reply.warnings.push_back(
        fmt::format("the model's {} positions left room for {} new tokens, not {}",
                    model_.geometry().max_seq_len, planned.budget, current.options.max_new_tokens));
  if (!answer.logprobs().empty()) {
    const Clock::time_point middle = current.generation.first_logits_time();
    reply.prefill_tps = per_second(current.tokens_to_compute, middle - current.start);
    reply.decode_tps = per_second(answer.tokens().size() - 1, end - middle);
  }

  if (toolbox_ && !reply.was_refused()) {
    Prompt said{.ids = reply.token_ids};
    said.ids.insert(said.ids.end(), answer.closing().begin(), answer.closing().end());
    said.ids.push_back(model_.markers().turn_end);
    said.text = model_.tokenizer().decode(said.ids, false);
    add_turn(std::move(current.input), std::move(said),
             !reply.calls.empty() || !reply.suppressed_calls.empty());
  }
  return reply;
}

Conversation::Preview Conversation::preview(const Input& input, const DecodeOptions& options) {
  return plan(input, options).preview;
}

void Conversation::remember(Input input, std::string_view prose, std::string_view calls,
                            std::string_view reasoning) {
  add_turn(std::move(input),
           answer_prompt(model_, prose, toolbox_->as_shown(engine_, calls), reasoning),
           !calls.empty() && calls != "[]");
}

void Conversation::forget_last_turn() {
  if (!turns_.empty()) turns_.pop_back();
}

std::size_t Conversation::warm_up() {
  const Preview empty = preview({}, {});
  seek(empty.prompt.ids, empty.prefix_length);
  return empty.prefix_length;
}

void Conversation::reset() {
  current_.reset();
  turns_.clear();
}

void Conversation::add_turn(Input input, Prompt answer, bool made_call) {
  const std::size_t length = turn_prompt(model_, input, false).ids.size() + answer.ids.size();
  turns_.push_back({std::move(input), std::move(answer), made_call, length});
}

std::string_view Conversation::last_request(const Input& input) const {
  for (std::size_t i = turns_.size(); input.is_tool_result && i-- > 0;)
    if (!turns_[i].input.is_tool_result) return turns_[i].input.text;
  return input.text;
}

Conversation::Plan Conversation::plan(const Input& input, const DecodeOptions& options) {
  const std::size_t positions = model_.geometry().max_seq_len;
  Plan planned{};
  if (toolbox_)
    plan_chat(input, options, planned);
  else
    planned.preview.prompt = plain_prompt(model_.tokenizer(), positions, input.text, true);

  const std::size_t length = planned.preview.prompt.ids.size();
  if (length >= positions)
    throw ContextOverflow(fmt::format(
        "the prompt takes {} tokens, and the model has {} positions for it and the answer", length,
        positions));
  planned.budget = std::min(options.max_new_tokens, positions - length);
  return planned;
}

void Conversation::plan_chat(const Input& input, const DecodeOptions& options, Plan& plan) {
  const std::size_t budget = options.max_new_tokens;
  const std::size_t positions = model_.geometry().max_seq_len;
  std::vector<std::string>& warnings = plan.preview.warnings;

  // A tool result needs the turns since its request, so they come before any tool.
  std::size_t needed = turn_prompt(model_, input, turns_.empty()).ids.size();
  const std::size_t turn_length = needed;
  bool needs_more = input.is_tool_result;
  for (auto turn = turns_.rbegin(); needs_more && turn != turns_.rend(); ++turn) {
    needed += turn->length;
    needs_more = turn->input.is_tool_result;
  }
  const std::size_t frame = prefix_prompt(model_, system_, "[]").ids.size();
  if (frame + needed >= positions)
    throw ContextOverflow(fmt::format(
        "the turn takes {} tokens before any tool is listed, and the model has {} positions",
        frame + needed, positions));
  const std::size_t room = positions - frame - needed;
  const bool obeys_triggers =
      options.grammar && options.expect != Expect::prose && !input.is_tool_result;
  plan.offer = toolbox_->offer(engine_, last_request(input), obeys_triggers,
                               {less(room, budget), room - 1}, warnings);
  append(warnings, plan.offer->grammar.warnings());

  Prompt& prompt = plan.preview.prompt = prefix_prompt(model_, system_, plan.offer->text);
  plan.preview.prefix_length = prompt.ids.size();
  plan.dropped_turns =
      turns_to_drop(input, less(positions, prompt.ids.size() + turn_length), budget);
  if (plan.dropped_turns > 0)
    warnings.push_back(
        fmt::format("the oldest {} of {} turns were dropped, to fit the model's {} positions",
                    plan.dropped_turns, turns_.size(), positions));
  for (std::size_t i = plan.dropped_turns; i < turns_.size(); ++i) {
    prompt.append(turn_prompt(model_, turns_[i].input, i == plan.dropped_turns));
    prompt.append(turns_[i].answer);
  }
  prompt.append(turn_prompt(model_, input, plan.dropped_turns == turns_.size()));
}

// `room` is for the history and the answer. What is kept moves to new positions and must be read
// again, so when any turn has to go, enough go to free half of the history's room.
std::size_t Conversation::turns_to_drop(const Input& input, std::size_t room,
                                        std::size_t budget) const {
  const std::size_t for_history = room - (budget < room ? budget : room / 2);
  std::size_t kept = 0;
  for (const Turn& turn : turns_) kept += turn.length;
  if (kept <= for_history) return 0;

  // The history starts with a request, never with a result.
  std::size_t dropped = 0;
  for (std::size_t next = 1; next <= turns_.size(); ++next) {
    kept -= turns_[next - 1].length;
    if ((next < turns_.size() ? turns_[next].input : input).is_tool_result) continue;
    dropped = next;
    if (kept <= for_history / 2) break;
  }
  return dropped;
}

// Leaves sequence_ holding as much of the prompt's start as is at hand. Returns how many of the
// prompt's tokens are computed for it, here and by the generation.
std::size_t Conversation::seek(std::span<const TokenId> prompt, std::size_t prefix_length) {
  if (prefix_length == 0) {
    sequence_.emplace(engine_.new_sequence(0));
    return prompt.size();
  }
  std::size_t computed = 0;
  if (!prefix_ || !std::ranges::equal(prefix_->tokens(), prompt.first(prefix_length))) {
    sequence_.reset();
    prefix_.reset();
    const Engine::Prefix prefix = engine_.prefix(prompt.first(prefix_length));
    computed = prefix.computed ? prefix_length : 0;
    sequence_.emplace(engine_.new_sequence(prefix_length));
    sequence_->start_from(prefix.state);
    prefix_ = prefix.state;
  } else if (!starts_with(prompt.first(prompt.size() - 1), sequence_->tokens())) {
    sequence_->start_from(prefix_);
  }
  return computed + prompt.size() - sequence_->length();
}

}  // namespace needle
