// From cases to the tokens that `needle generate` would show and expect.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "needle/eval/evaluation.h"
#include "needle/train/example.h"

namespace needle::train {

struct Dataset {
  std::vector<Example> examples;
  std::size_t lines = 0;  // that they come from
  std::vector<std::string> warnings;

  std::vector<const Example*> pointers() const;
  std::size_t longest() const;
};

// Takes about `share` of the lines out of `cases`, chosen by the seed. Lines that start with the
// same request stay together. Unless the share is 0, each side gets one request at least, if there
// are two.
std::vector<EvalCase> hold_out(std::vector<EvalCase>& cases, double share, std::uint64_t seed);

// Takes out the lines that start with a request that one of `others` starts with.
std::vector<EvalCase> take_shared(std::vector<EvalCase>& cases, std::span<const EvalCase> others);

// Each line that ends with calls gets one more turn: their results, and what the engine answers to
// those. Tuning on calls alone would make a model forget how to stop.
std::vector<EvalCase> with_rehearsed_replies(Engine& engine, std::span<const EvalCase> cases,
                                             const EvalOptions& options);

// The cases that the engine answers rightly, each with its own reasoning.
std::vector<EvalCase> answered_rightly(Engine& engine, std::vector<EvalCase> cases,
                                       const EvalOptions& options);

// With the cases' own answers, which must be valid for their tools. A turn is left out, with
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
