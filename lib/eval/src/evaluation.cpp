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

class Evaluator {
 public:
  Evaluator(std::span<const EvalCase> cases, const EvalOptions& options, std::size_t models)
      : cases_(cases), options_(options), answers_in_all_(models * cases.size()) {}

  // Each answer is also added to `divergence`, if that is not null.
  std::vector<Outcome> score_all(Engine& engine, Divergence* divergence) {
    std::vector<Outcome> outcomes(cases_.size());
    answer_all(engine, cases_, options_,
               [&](std::size_t i, Conversation& conversation, Reply reply) {
                 if (divergence != nullptr) measure(*divergence, conversation, cases_[i], reply);
                 outcomes[i] = score(cases_[i], std::move(reply));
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
  void measure(Divergence& divergence, Conversation& conversation, const EvalCase& item,
               const Reply& reply) {
    if (reply.was_refused()) return;
    if (!divergence.add(conversation.preview({item.query}, options_.decoding), reply.token_ids))
      remark(item, "left out of the KL, as the model has too few positions for the answer");
  }

  Outcome score(const EvalCase& item, Reply reply) {
    for (const std::string& warning : reply.warnings) remark(item, warning);
    if (reply.was_refused()) remark(item, "counted as wrong: " + reply.error);
    if (options_.on_progress)
      options_.on_progress(static_cast<double>(++answered_) / static_cast<double>(answers_in_all_));
    const bool is_correct = reply.succeeded() && same_calls(reply.calls, item.answers);
    return {reply.failure,
            std::move(reply.calls),
            is_correct,
            reply.confidence,
            std::move(reply.review),
            std::move(reply.withheld),
            std::move(reply.corrected)};
  }

  void remark(const EvalCase& item, const std::string& text) {
    lines_by_remark_[text].insert(item.line);
  }

  std::span<const EvalCase> cases_;
  const EvalOptions& options_;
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
  return std::make_shared<Conversation>(engine, toolbox, item.system);
}

void answer_all(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                const OnAnswer& on_answer) {
  struct Answered {
    std::size_t index;
    std::shared_ptr<Conversation> conversation;
    Reply reply;
  };
  std::vector<Answered> answered;
  ToolCache cache;
  Batch batch(engine);
  for (std::size_t next = 0; next < cases.size() || batch.size() > 0;) {
    for (; next < cases.size() && !batch.is_full(); ++next) {
      const auto conversation = conversation_for(engine, cases[next], options, cache);
      batch.add(conversation, {cases[next].query}, options.decoding,
                [&answered, next, conversation](Reply reply) {
                  answered.push_back({next, conversation, std::move(reply)});
                });
    }
    batch.step();
    // Not from the callback, since `on_answer` may run the engine, and so finish further turns.
    while (!answered.empty())
      for (Answered& each : std::exchange(answered, {})) {
        each.conversation->reset();
        on_answer(each.index, *each.conversation, std::move(each.reply));
      }
  }
}

bool Outcome::is_same_as(const Outcome& other) const {
  return failure == other.failure && same_calls(calls, other.calls);
}

std::size_t count_correct(std::span<const Outcome> outcomes) {
  return std::ranges::count(outcomes, true, &Outcome::is_correct);
}

Evaluation evaluate(Engine& model, Engine* against, std::span<const EvalCase> cases,
                    const EvalOptions& options) {
  Evaluator evaluator(cases, options, against == nullptr ? 1 : 2);
  Evaluation result{.outcomes = evaluator.score_all(model, nullptr)};
  if (against != nullptr) {
    Divergence divergence(*against, model);
    const bool comparable = share_tokens(against->model(), model.model());
    result.against = evaluator.score_all(*against, comparable ? &divergence : nullptr);
    result.kl = divergence.mean();
  }
  result.remarks = evaluator.remarks();
  return result;
}

}  // namespace needle
