// Whether tuning did any good, and what it cost.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "needle/eval/evaluation.h"

namespace needle::train {

// Up to 200 of the lines, chosen by the seed.
std::vector<EvalCase> sample_of(std::span<const EvalCase> cases, std::uint64_t seed);

// The least number of held-out lines that a tuned model must get right to beat the base. It is more
// than there are, if no model could.
//
// A few lines can flatter either model. But the base has seen no line, so it is also scored on a
// sample of the others, and the tuned model's estimated accuracy must exceed the base's on them
// all.
std::size_t least_to_beat(const Score& on_held_out, const Score& on_sample);

// The lines that were right before, and are not after.
std::vector<std::size_t> forgotten_lines(std::span<const EvalCase> cases,
                                         std::span<const Outcome> before,
                                         std::span<const Outcome> after);

// The least confidence to ask of a call: the lowest that stops the most wrong calls and loses no
// right answer. Empty if none helps.
std::optional<double> choose_floor(std::span<const EvalCase> cases,
                                   std::span<const Outcome> outcomes, Guard guard);

}  // namespace needle::train
