// Where a model's errors lie, and what a threshold or the guard would do about them.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "needle/eval/evaluation.h"

namespace needle {

struct Tally {
  std::size_t correct = 0;
  std::size_t wrong_calls = 0;     // some call was delivered, and the answer is not right
  std::size_t wrong_refusals = 0;  // a call was wanted, and none was delivered
  std::size_t failures = 0;        // truncated, malformed or refused
  std::size_t delivered = 0;       // answers with a call, right or wrong
};

struct Accuracy {
  std::size_t correct = 0;
  std::size_t total = 0;
};

struct ErrorBreakdown {
  struct Policy {
    Guard guard;
    double min_confidence;
    Tally tally;
  };

  // By case.
  ErrorBreakdown(std::span<const EvalCase> cases, std::span<const Outcome> outcomes);

  Tally tally;
  // Of the expected calls to each tool, those that were delivered exactly.
  std::map<std::string, Accuracy> by_tool;
  // By "tool.key", where the right tool was called and either side has the key.
  std::map<std::string, Accuracy> by_argument;
  std::vector<Policy> policies;
  // By the tool that was expected and the one that was called in its place, or for it. "" is none.
  std::map<std::pair<std::string, std::string>, std::size_t> confusion;
};

}  // namespace needle
