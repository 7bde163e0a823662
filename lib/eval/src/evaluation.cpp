#include "needle/eval/evaluation.h"

#include <algorithm>
#include <map>
#include <set>

#include "needle/chat/batch.h"
#include "needle/chat/cache/tool_cache.h"
#include "needle/eval/divergence.h"
#include "scoring.h"

namespace needle {
namespace {

class Evaluator {
 public:
  Evaluator(std::span<const EvalCase> cases, const EvalOptions& options, std::size_t models)
      : cases_(cases), options_(options), answers_in_all_(models * cases.size()) {}

  // Each answer is also added to `divergence`, if that is not null.
  std::vector<Outcome> answer_all(Engine& engine, Divergence* divergence) {
    std::vector<Outcome> outcomes(cases_.size());
    chat::ToolCache tool_cache;
    Batch batch(engine);
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      const EvalCase& item = cases_[i];
      const auto conversation =
          std::make_shared<Conversation>(engine, toolbox_for(item, tool_cache), item.system);
      batch.add(conversation, {item.query}, options_.decoding, [&, i, conversation](Reply reply) {
        if (divergence != nullptr) measure(*divergence, *conversation, cases_[i], reply);
        outcomes[i] = score(cases_[i], std::move(reply));
      });
      while (batch.size() == Batch::kUsualSize) batch.step();
    }
    while (batch.size() > 0) batch.step();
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
  std::shared_ptr<Toolbox> toolbox_for(const EvalCase& item, chat::ToolCache& cache) const {
    return within(fmt::format("line {}: tools", item.line),
                  [&] { return cache.get(*item.tools, options_.toolbox_options(*item.tools)); });
  }

  void measure(Divergence& divergence, Conversation& conversation, const EvalCase& item,
               const Reply& reply) {
    if (reply.was_refused()) return;
    conversation.reset();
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

bool Outcome::is_same_as(const Outcome& other) const {
  return failure == other.failure && same_calls(calls, other.calls);
}

std::size_t count_correct(std::span<const Outcome> outcomes) {
  return std::ranges::count(outcomes, true, &Outcome::is_correct);
}

Evaluation evaluate(Engine& model, Engine* against, std::span<const EvalCase> cases,
                    const EvalOptions& options) {
  Evaluator evaluator(cases, options, against == nullptr ? 1 : 2);
  Evaluation result{.outcomes = evaluator.answer_all(model, nullptr)};
  if (against != nullptr) {
    Divergence divergence(*against, model);
    const bool comparable = share_tokens(against->model(), model.model());
    result.against = evaluator.answer_all(*against, comparable ? &divergence : nullptr);
    result.kl = divergence.mean();
  }
  result.remarks = evaluator.remarks();
  return result;
}

}  // namespace needle
