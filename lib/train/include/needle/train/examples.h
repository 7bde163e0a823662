// From cases to the tokens that `needle generate` would show and expect.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "needle/eval/evaluation.h"
#include "needle/train/example.h"

namespace needle::train {

// Cases, each beside its example.
struct Dataset {
  std::vector<EvalCase> cases;
  std::vector<Example> examples;
  std::vector<std::string> warnings;

  std::vector<const Example*> pointers() const;
  std::size_t longest() const;

  // Moves `count` of them, chosen by the seed, to another set.
  Dataset hold_out(std::size_t count, std::uint64_t seed);
};

// Whether any case has a tool that takes a date.
bool offers_dates(std::span<const EvalCase> cases);

// With the cases' own answers, each of which must be valid for its tools. A case is left out, with
// a warning, if it has over `max_length` tokens or its prompt would lack a tool that it calls.
Dataset teach_answers(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                      std::size_t max_length);

// With the answers that the engine gives. It stops, with a warning, once the set has `most_tokens`,
// in which each prefix counts once.
Dataset record_answers(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                       std::size_t most_tokens);

// 0 to count - 1, in an order that depends only on the two numbers after it.
std::vector<std::size_t> shuffled(std::size_t count, std::uint64_t seed, std::uint64_t round);

}  // namespace needle::train
