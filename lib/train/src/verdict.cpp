#include "needle/train/verdict.h"

#include <algorithm>

#include "needle/eval/breakdown.h"
#include "needle/train/examples.h"

namespace needle::train {

std::vector<EvalCase> sample_of(std::span<const EvalCase> cases, std::uint64_t seed) {
  constexpr std::size_t kMostLines = 200;
  const std::vector<Row> rows = rows_of(cases);
  std::vector<std::size_t> order = shuffled(rows.size(), seed, 0);
  order.resize(std::min(order.size(), kMostLines));
  std::vector<EvalCase> sample;
  for (const std::size_t i : order) sample.insert(sample.end(), rows[i].begin(), rows[i].end());
  return sample;
}

// Each estimate is (correct + 1) / (lines + 2), by Laplace's rule of succession.
std::size_t least_to_beat(const Score& on_held_out, const Score& on_sample) {
  const std::size_t correct = on_held_out.correct + on_sample.correct;
  const std::size_t lines = on_held_out.lines + on_sample.lines;
  return std::max(on_held_out.correct + 1, (correct + 1) * (on_held_out.lines + 2) / (lines + 2));
}

std::vector<std::size_t> forgotten_lines(std::span<const EvalCase> cases,
                                         std::span<const Outcome> before,
                                         std::span<const Outcome> after) {
  std::vector<std::size_t> lines;
  for (const Row row : rows_of(cases)) {
    const auto is_correct_in = [&](std::span<const Outcome> outcomes) {
      return Score(row, outcomes.subspan(row.data() - cases.data(), row.size())).correct == 1;
    };
    if (is_correct_in(before) && !is_correct_in(after)) lines.push_back(row.front().line);
  }
  return lines;
}

std::optional<double> choose_floor(std::span<const EvalCase> cases,
                                   std::span<const Outcome> outcomes, Guard guard) {
  // Right calls are less sure on wording that the lines lack, and a higher floor would stop those.
  constexpr double kHighestFloor = 0.5;
  const ErrorBreakdown breakdown(cases, outcomes);
  Tally best = breakdown.tally;
  std::optional<double> floor;
  for (const auto& [level, threshold, tally] : breakdown.policies) {
    if (level != guard || threshold > kHighestFloor || tally.wrong_calls >= best.wrong_calls)
      continue;
    const auto is_lost = [&, least = threshold](const Outcome& outcome) {
      return outcome.is_correct && !outcome.calls.empty() && outcome.confidence.value_or(1) < least;
    };
    if (std::ranges::any_of(outcomes, is_lost)) break;
    best = tally;
    floor = threshold;
  }
  return floor;
}

}  // namespace needle::train
