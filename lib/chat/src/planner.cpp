#include "planner.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace needle::chat {
namespace {

std::size_t less(std::size_t a, std::size_t b) { return a - std::min(a, b); }

// The positions that tools and turns must leave for the answer. A larger budget is only a ceiling:
// clients ask for thousands of tokens out of habit.
std::size_t reserved_for_answer(const DecodeOptions& options) {
  return std::min<std::size_t>(options.max_new_tokens, 256);
}

// A model that was tuned without the day in its prompts may answer worse with it.
bool tells_date(const Engine& engine, const DecodeOptions& options) {
  const Json* stored = engine.model().model().archive().trailer().settings.given("tell_date");
  return options.tells_date.value_or(stored == nullptr || stored->as_bool());
}

}  // namespace

Planner::Planner(History& history, const Input& input, const DecodeOptions& options)
    : history_(history), input_(input), options_(options) {
  try {
    measure();
    if (request_to_embed_.empty()) lay_out();
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
}

std::size_t Planner::length(Caches& caches) const {
  if (failure_) return 0;
  // Until the tools are chosen, all that is known is that each may have to be embedded.
  constexpr std::size_t kUsualToolLength = 100;
  if (!request_to_embed_.empty())
    return input_length_ + kUsualToolLength * history_.toolbox->everything().tools.size();
  const std::size_t known = history_.sequence                        ? history_.sequence->length()
                            : caches.prefixes.is_in_memory(prefix()) ? plan_.prefix_length
                                                                     : 0;
  return less(plan_.prompt.ids.size(), known);
}

Task* Planner::next_task(Caches& caches) {
  if (failure_) std::rethrow_exception(failure_);
  if (request_to_embed_.empty()) return nullptr;
  if (Task* task = next_embedding(caches)) return task;
  request_to_embed_.clear();
  lay_out();
  return nullptr;
}

Task* Planner::read_prefix(Caches& caches) {
  if (!prefill_) {
    if (prefix().empty() ||
        (history_.prefix && std::ranges::equal(history_.prefix->tokens(), prefix())))
      return nullptr;
    history_.sequence.reset();
    history_.prefix.reset();
    prefill_ = caches.prefixes.get(prefix());
  }
  if (!prefill_->is_finished()) return prefill_.get();
  history_.prefix = prefill_->value();
  tokens_computed_ = std::exchange(prefill_, nullptr)->tokens_computed();
  return nullptr;
}

ToolRoom Planner::room() const {
  const LanguageModel& model = history_.model();
  return {model.tokenizer(), less(positions_for_tools_, reserved_for_answer(options_)),
          positions_for_tools_ - 1, model.model().head(HeadKind::embedding) != nullptr};
}

// Finds how many positions are left for the tools, and whether they must be ranked.
void Planner::measure() {
  if (!history_.toolbox) return;
  const LanguageModel& model = history_.model();
  const std::size_t positions = model.geometry().max_seq_len;
  input_length_ = turn_prompt(model, input_, history_.turns.empty()).ids.size();

  // Only the day is told, so that the prefix stays the same until midnight.
  plan_.now = options_.now.read(history_.system, plan_.warnings);
  if (plan_.now && history_.toolbox->everything().takes_date() && !date_entry(history_.system) &&
      tells_date(history_.engine, options_))
    dated_system_ = with_date_entry(history_.system, plan_.now->day);

  // A tool result needs the turns since its request, so they come before any tool.
  std::size_t needed =
      prefix_prompt(model, dated_system_.value_or(history_.system), "[]").ids.size() +
      input_length_;
  bool needs_more = input_.is_tool_result;
  for (auto turn = history_.turns.rbegin(); needs_more && turn != history_.turns.rend(); ++turn) {
    needed += turn->length;
    needs_more = turn->input.is_tool_result;
  }
  if (needed >= positions)
    fail(Error::Kind::context_overflow,
         "the turn takes {} tokens before any tool is listed, and the model has {} positions",
         needed, positions);
  positions_for_tools_ = positions - needed;

  const Toolbox& toolbox = *history_.toolbox;
  if (options_.grammar && options_.expect != Expect::prose && !input_.is_tool_result)
    triggered_ = toolbox.triggered_by(input_.text, plan_.warnings);
  if (!toolbox.needs_ranking(room())) return;
  const std::string_view request = history_.last_request(input_);
  if (room().ranks_by_embedding)
    request_to_embed_ = embedding_prompt(model, request);
  else
    scores_ = toolbox.keyword_scores(request);
}

// Scores each tool by its embedding's dot product with the request's.
Task* Planner::next_embedding(Caches& caches) {
  if (!request_embedding_) request_embedding_ = caches.embedder.embed(request_to_embed_);
  if (!request_embedding_->is_finished()) return request_embedding_.get();
  const std::vector<ShownTool>& tools = history_.toolbox->everything().shown;
  for (; scores_.size() < tools.size(); tool_embedding_.reset()) {
    try {
      if (!tool_embedding_)
        tool_embedding_ = caches.embedder.embed_and_keep(tools[scores_.size()].tool.rendered);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::context_overflow) throw;
      scores_.push_back(-INFINITY);  // it could never be offered either
      continue;
    }
    if (!tool_embedding_->is_finished()) return tool_embedding_.get();
    const std::vector<float>& vector = tool_embedding_->value();
    scores_.push_back(
        std::inner_product(vector.begin(), vector.end(), request_embedding_->value().begin(), 0.0));
    if (std::isnan(scores_.back()))
      fail(Error::Kind::bad_model,
           "the model's embeddings are not finite, so its weights are damaged");
  }
  return nullptr;
}

void Planner::lay_out() {
  const LanguageModel& model = history_.model();
  const std::size_t positions = model.geometry().max_seq_len;
  const std::deque<Turn>& turns = history_.turns;
  Prompt& prompt = plan_.prompt;
  if (!history_.toolbox) {
    prompt = plain_prompt(model.tokenizer(), positions, input_.text, true);
  } else {
    plan_.offer = history_.toolbox->offer(room(), scores_, triggered_, plan_.warnings);
    const std::vector<std::string>& remarks = plan_.offer->grammar.warnings();
    plan_.warnings.insert(plan_.warnings.end(), remarks.begin(), remarks.end());

    if (!plan_.offer->takes_date()) dated_system_.reset();
    prompt = prefix_prompt(model, dated_system_.value_or(history_.system), plan_.offer->text);
    plan_.prefix_length = prompt.ids.size();
    const std::size_t dropped = plan_.dropped_turns =
        turns_to_drop(less(positions, prompt.ids.size() + input_length_));
    if (dropped > 0)
      plan_.warnings.push_back(
          fmt::format("the oldest {} of {} turns were dropped, to fit the model's {} positions",
                      dropped, turns.size(), positions));
    const auto append_input = [&](const Input& input, bool is_first) {
      if (is_first || !input.is_tool_result) plan_.request_starts.push_back(prompt.ids.size());
      prompt.append(turn_prompt(model, input, is_first));
    };
    for (std::size_t i = dropped; i < turns.size(); ++i) {
      append_input(turns[i].input, i == dropped);
      prompt.append(turns[i].answer);
    }
    append_input(input_, dropped == turns.size());
  }

  if (prompt.ids.size() >= positions)
    fail(Error::Kind::context_overflow,
         "the prompt takes {} tokens, and the model has {} positions for it and the answer",
         prompt.ids.size(), positions);
  plan_.budget = std::min(options_.max_new_tokens, positions - prompt.ids.size());
}

// The positions are for the earlier turns and the answer. Turns that are kept move to new positions
// and must be read again, so when any has to go, enough go to free half of their share.
std::size_t Planner::turns_to_drop(std::size_t positions_left) const {
  const std::deque<Turn>& turns = history_.turns;
  const std::size_t budget = reserved_for_answer(options_);
  const std::size_t share =
      positions_left - (budget < positions_left ? budget : positions_left / 2);
  std::size_t kept = 0;
  for (const Turn& turn : turns) kept += turn.length;
  if (kept <= share) return 0;

  // The history starts with a request, never with a result.
  std::size_t dropped = 0;
  for (std::size_t next = 1; next <= turns.size(); ++next) {
    kept -= turns[next - 1].length;
    if ((next < turns.size() ? turns[next].input : input_).is_tool_result) continue;
    dropped = next;
    if (kept <= share / 2) break;
  }
  return dropped;
}

}  // namespace needle::chat
