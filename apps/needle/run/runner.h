#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "commands/generate.h"
#include "run/confirmer.h"
#include "run/dispatcher.h"
#include "run/transcript.h"

namespace needle::cli {

// The loop of `needle run`: the model answers, its calls are carried out, and it reads the results.
// What happens is logged as it happens.
struct Runner {
  const Generator& generator;
  Dispatcher& dispatcher;
  const Confirmer* confirmer;  // null if nobody is asked
  std::size_t max_steps;
  bool dry_run;
  bool json;

  Transcript run(Conversation& conversation, const std::string& request) const;

 private:
  Reply read_results(Conversation& conversation, const RunStep& step) const;
  // Returns why the run ends here, if it does.
  std::optional<RunEnd> act_on(RunStep& step, bool is_first) const;
};

}  // namespace needle::cli
