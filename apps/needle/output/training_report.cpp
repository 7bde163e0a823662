#include "output/training_report.h"

#include "needle/train/verdict.h"
#include "output/console.h"
#include "output/eval_report.h"
#include "output/tables.h"

namespace needle::cli {
namespace {

Json score_json(const Score& score) {
  return Json::Object{
      {"correct", score.correct}, {"results", score.results}, {"replies", score.replies}};
}

Json::Array wrong_entries(std::span<const EvalCase> cases, std::span<const Outcome> outcomes) {
  Json::Array wrong;
  for (std::size_t i = 0; i < outcomes.size(); ++i)
    if (!outcomes[i].is_correct) wrong.push_back(outcome_entry(cases[i], outcomes[i]));
  return wrong;
}

}  // namespace

Json TrainingReport::json() const {
  const train::TrainingState& state = trainer.state();
  Json::Array epochs;
  for (const train::Epoch& epoch : state.epochs) epochs.push_back(epoch.json());
  const Json best_epoch = !beats_base            ? Json(0)
                          : state.epochs.empty() ? Json()
                                                 : Json(state.best_epoch() + 1);
  return Json::Object{
      {"path", path},
      {"bytes", path ? Json(bytes) : Json()},
      {"bits", bits.empty() ? Json() : Json(bits)},
      {"finished", state.step == trainer.steps()},
      {"steps", state.step},
      {"trained_on", trainer.training_lines()},
      {"held_out", rows_of(trainer.held_out()).size()},
      {"best_epoch", best_epoch},
      {"accuracy", after ? Json(score_of(*after).accuracy()) : Json()},
      {"before", before.empty() ? Json() : score_json(score_of(before))},
      {"after", after ? score_json(score_of(*after)) : Json()},
      {"wrong", after ? wrong_entries(trainer.held_out(), *after) : Json::Array()},
      {"forgotten", after ? Json(train::forgotten_lines(trainer.held_out(), before, *after))
                          : Json(Json::Array())},
      {"uncut_correct", uncut},
      {"other_tools",
       known > 0 ? Json(Json::Object{{"before", known}, {"after", still_known}}) : Json()},
      {"min_confidence", floor},
      {"epochs", std::move(epochs)},
      {"warnings", warnings}};
}

std::string TrainingReport::text() const {
  constexpr std::size_t kMostShown = 10;
  std::string text;
  const auto add_score = [&](std::string_view label, const Score& score) {
    text += fmt::format("{:10} {} of {} held-out lines correct; replies after {} of {} results\n",
                        label, score.correct, score.lines, score.replies, score.results);
  };
  if (after) {
    const Json::Array wrong = wrong_entries(trainer.held_out(), *after);
    for (std::size_t i = 0; i < std::min(wrong.size(), kMostShown); ++i)
      text += entry_text(wrong[i]);
    if (wrong.size() > kMostShown)
      text += fmt::format("and {} more, which --json lists\n", wrong.size() - kMostShown);
    if (!wrong.empty()) text += '\n';
  }
  if (uncut)
    text +=
        fmt::format("uncut      {} of {} held-out lines correct\n", *uncut, score_of(before).lines);
  if (!before.empty()) add_score("before", score_of(before));
  if (after) {
    add_score("after", score_of(*after));
    text += fmt::format("forgotten  {} of the {} that were correct before\n",
                        train::forgotten_lines(trainer.held_out(), before, *after).size(),
                        score_of(before).correct);
  }
  if (known > 0)
    text += fmt::format("kept       {} of {} made-up requests for the tools that no line calls\n",
                        still_known, known);
  if (floor && path) text += fmt::format("floor      {}, stored as its --min-confidence\n", *floor);
  if (!path) return text;
  return text +
         fmt::format("Wrote {}: {}{}\n", printable(*path), format_bytes(bytes),
                     after ? fmt::format(", from epoch {}, with {} of {} held-out lines correct",
                                         trainer.state().best_epoch() + 1, score_of(*after).correct,
                                         score_of(*after).lines)
                           : "");
}

Plot TrainingReport::plot() const {
  const Score base = score_of(before);
  const auto percent = [&](std::size_t count) {
    return 100 * static_cast<double>(count) / static_cast<double>(base.lines);
  };
  std::vector<Plot::Series> losses{{"training"}, {"held out"}};
  Plot::Series correct{"held out", {{0, percent(base.correct), "base"}}};
  for (const train::Epoch& epoch : trainer.state().epochs) {
    const auto number = static_cast<double>(correct.points.size());
    losses[0].points.push_back({number, epoch.loss});
    if (epoch.held_out_loss) losses[1].points.push_back({number, *epoch.held_out_loss});
    correct.points.push_back({number, percent(epoch.correct)});
  }
  if (losses[1].points.empty()) losses.pop_back();
  if (after) correct.points[trainer.state().best_epoch() + 1].label = "best";
  Plot plot;
  plot.add_curves("Loss", "epoch", losses);
  if (base.lines > 0) plot.add_curves("Percent correct", "epoch", {correct});
  return plot;
}

}  // namespace needle::cli
