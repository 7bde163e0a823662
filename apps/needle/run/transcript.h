// What `needle run` did about one request.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "needle/act/result.h"
#include "needle/chat/reply.h"

namespace needle::cli {

// One answer of the model, and what came of its calls.
struct RunStep {
  Reply reply;
  // One for each delivered call. That of a call which was not carried out is empty.
  std::vector<std::optional<act::Result>> results;
};

enum class RunEnd { replied, declined, dry_run, withheld, not_confirmed, max_steps, error };

struct Transcript {
  // For a request that never reached the model.
  static Transcript refusal(const Error& error);

  std::vector<RunStep> steps;  // at least one
  RunEnd end = RunEnd::error;

  // What is printed without --json: the reply, or the calls of a dry run.
  std::optional<std::string> text() const;
  Json json() const;
  Exit exit() const;
};

}  // namespace needle::cli
