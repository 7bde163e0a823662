#include "needle/eval/evaluation.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "needle/chat/batch.h"
#include "needle/eval/divergence.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/schema/decimal.h"
#include "needle/grammar/schema/rewrite.h"
#include "needle/tools/toolbox.h"

namespace needle {
namespace {

// One spelling for all the values that count as equal.
Json normal_form(Json value) {
  if (value.is_string()) return case_folded(value.as_string());
  if (value.is_number())
    return Json::Number{schema::Decimal::parse(value.number_spelling()).canonical()};
  if (value.is_array())
    for (Json& item : value.as_array()) item = normal_form(std::move(item));
  if (value.is_object()) {
    schema::remove_nulls(value);
    std::ranges::sort(value.as_object(), {}, &Json::Member::key);
    for (Json::Member& member : value.as_object())
      member.value = normal_form(std::move(member.value));
  }
  return value;
}

std::vector<std::string> sorted_forms(const Json::Array& calls) {
  std::vector<std::string> forms;
  for (const Json& call : calls) forms.push_back(normal_form(call).dump());
  std::ranges::sort(forms);
  return forms;
}

// A request is always answered by a list of calls, which is empty to decline.
void replay_before(const EvalCase& item, Conversation& conversation) {
  if (!item.previous) return conversation.reset();
  const EvalCase& turn = *item.previous;
  replay_before(turn, conversation);
  const bool is_reply = turn.follows_results && turn.answers.empty() && !turn.prose.empty();
  conversation.append_turn(input_of(turn), is_reply ? turn.prose : "",
                           is_reply ? "" : Json(turn.answers).dump(), turn.reasoning);
}

std::string successes(const Json::Array& calls, std::size_t choice) {
  constexpr const char* kWays[] = {R"({"ok":true})", R"("ok")", R"({"success":true})",
                                   R"({"status":"done"})", R"("")"};
  choice %= std::size(kWays) + 1;
  Json::Array results;
  for (const Json& call : calls)
    results.push_back(choice < std::size(kWays) ? Json::parse(kWays[choice])
                                                : call.at("arguments"));
  return Json(std::move(results)).dump();
}

class Evaluator {
 public:
  Evaluator(const EvalOptions& options, std::size_t answers_in_all)
      : on_progress_(options.on_progress), answers_in_all_(answers_in_all) {}

  // Each answer is also added to `divergence`, if that is not null.
  std::vector<Outcome> score_all(Engine& engine, std::span<const EvalCase> cases,
                                 EvalOptions options, Divergence* divergence) {
    std::vector<Outcome> outcomes(cases.size());
    if (divergence != nullptr) options.tries_a_result = false;
    answer_all(
        engine, cases, options,
        [&](std::size_t i, Conversation& conversation, Reply reply) {
          if (divergence != nullptr && !reply.was_refused() &&
              !divergence->add(conversation.preview(input_of(cases[i]), options.decoding),
                               reply.token_ids))
            remark(cases[i],
                   "left out of the KL, as the model has too few positions for the answer");
          outcomes[i] = score(cases[i], std::move(reply));
        },
        [&](std::size_t i, Conversation& /*conversation*/, const Reply& reply) {
          outcomes[i].replies = ends_request(reply);
        });
    return outcomes;
  }

  std::vector<Evaluation::Remark> remarks() const {
    std::vector<Evaluation::Remark> remarks;
    remarks.reserve(lines_by_remark_.size());
    for (const auto& [text, lines] : lines_by_remark_)
      remarks.push_back({text, *lines.begin(), lines.size()});
    std::ranges::stable_sort(remarks, {}, &Evaluation::Remark::first_line);
    return remarks;
  }

 private:
  Outcome score(const EvalCase& item, Reply reply) {
    for (const std::string& warning : reply.warnings) remark(item, warning);
    if (reply.was_refused()) remark(item, "counted as wrong: " + reply.error);
    if (on_progress_)
      on_progress_(static_cast<double>(++answered_) / static_cast<double>(answers_in_all_));
    const bool is_correct = reply.succeeded() && same_calls(reply.calls, item.answers);
    const std::optional<bool> replies = item.follows_results && item.answers.empty()
                                            ? std::optional(ends_request(reply))
                                            : std::nullopt;
    return {reply.failure,
            std::move(reply.calls),
            is_correct,
            reply.confidence,
            std::move(reply.review),
            std::move(reply.withheld),
            std::move(reply.corrected),
            replies};
  }

  void remark(const EvalCase& item, const std::string& text) {
    lines_by_remark_[text].insert(item.line);
  }

  std::function<void(double)> on_progress_;
  std::size_t answers_in_all_;
  std::size_t answered_ = 0;
  std::map<std::string, std::set<std::size_t>> lines_by_remark_;
};

}  // namespace

bool same_value(const Json& a, const Json& b) {
  return normal_form(a).dump() == normal_form(b).dump();
}

bool same_calls(const Json::Array& a, const Json::Array& b) {
  return sorted_forms(a) == sorted_forms(b);
}

std::shared_ptr<Conversation> conversation_for(Engine& engine, const EvalCase& item,
                                               const EvalOptions& options, ToolCache& cache) {
  const auto toolbox = within(fmt::format("line {}: tools", item.line), [&] {
    return cache.get(*item.tools, options.toolbox_options(*item.tools));
  });
  auto conversation = std::make_shared<Conversation>(engine, toolbox, item.system);
  within(fmt::format("line {}", item.line), [&] { replay_before(item, *conversation); });
  return conversation;
}

EvalCase turn_after(const EvalCase& item, std::size_t choice) {
  return {.line = item.line,
          .query = successes(item.answers, choice),
          .system = item.system,
          .tools = item.tools,
          .follows_results = true,
          .previous = std::make_shared<const EvalCase>(item)};
}

void answer_all(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                const OnAnswer& on_answer, const OnAnswer& on_sequel) {
  constexpr std::size_t kMostSequelTokens = 128;
  struct Answered {
    std::size_t index;
    std::shared_ptr<Conversation> conversation;
    bool is_sequel;
    Reply reply;
  };
  std::vector<Answered> answered;
  Batch batch(engine);
  const auto ask = [&](const Answered& turn, Conversation::Input input) {
    DecodeOptions decoding = options.decoding;
    if (turn.is_sequel)
      decoding.max_new_tokens = std::min(decoding.max_new_tokens, kMostSequelTokens);
    batch.add(turn.conversation, std::move(input), decoding, [&answered, turn](Reply reply) {
      answered.emplace_back(turn).reply = std::move(reply);
    });
  };
  const auto take = [&](Answered& turn) {
    const std::size_t i = turn.index;
    if (turn.is_sequel) return on_sequel(i, *turn.conversation, std::move(turn.reply));
    const bool ends_line = i + 1 == cases.size() || !cases[i + 1].previous;
    if (!options.tries_a_result)
      replay_before(cases[i], *turn.conversation);
    else if (ends_line && !cases[i].answers.empty() && !turn.reply.calls.empty())
      ask({i, turn.conversation, true}, {successes(turn.reply.calls, i), true});
    on_answer(i, *turn.conversation, std::move(turn.reply));
  };

  ToolCache cache;
  for (std::size_t next = 0; next < cases.size() || batch.size() > 0;) {
    for (; next < cases.size() && !batch.is_full(); ++next)
      ask({next, conversation_for(engine, cases[next], options, cache), false},
          input_of(cases[next]));
    batch.step();
    // Not from the callback, since `on_answer` may run the engine, and so finish further turns.
    while (!answered.empty())
      for (Answered& each : std::exchange(answered, {})) take(each);
  }
}

bool Outcome::is_same_as(const Outcome& other) const {
  return failure == other.failure && same_calls(calls, other.calls);
}

Score::Score(std::span<const EvalCase> cases, std::span<const Outcome> outcomes) {
  for (const Row row : rows_of(cases)) {
    ++lines;
    if (std::ranges::all_of(outcomes.subspan(row.data() - cases.data(), row.size()),
                            &Outcome::is_correct))
      ++correct;
  }
  for (const Outcome& outcome : outcomes) {
    results += outcome.replies ? 1 : 0;
    replies += outcome.replies == true ? 1 : 0;
  }
}

Evaluation evaluate(Engine& model, const Rival* against, std::span<const EvalCase> cases,
                    const EvalOptions& options) {
  Evaluator evaluator(options, cases.size() * (against == nullptr ? 1 : 2));
  Evaluation result{.outcomes = evaluator.score_all(model, cases, options, nullptr)};
  if (against != nullptr) {
    std::vector<EvalCase> theirs(cases.begin(), cases.end());
    for (EvalCase& item : theirs)
      if (!item.has_own_system) item.system = against->system.value_or(item.system);
    Divergence divergence(against->engine, model);
    const bool comparable = share_tokens(against->engine.model(), model.model());
    result.against = evaluator.score_all(against->engine, theirs, against->options,
                                         comparable ? &divergence : nullptr);
    result.kl = divergence.mean();
  }
  result.remarks = evaluator.remarks();
  return result;
}

}  // namespace needle
