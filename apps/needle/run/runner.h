#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "commands/generate.h"
#include "needle/act/dispatcher.h"
#include "run/confirmer.h"
#include "run/transcript.h"

namespace needle::cli {

struct DoneCall {
  Json call;
  act::Result result;
};

// The loop of `needle run`: the model answers, its calls are carried out, and it reads the results.
// What happens is logged as it happens.
struct Runner {
  const Generator& generator;
  act::Dispatcher& dispatcher;
  const Confirmer* confirmer;  // null if nobody is asked
  std::size_t max_steps;
  bool dry_run;
  bool json;

  // `done` has the calls that were carried out before a question completed this request. The first
  // answer's calls are not carried out again if they are there, and are added if they are not.
  Transcript run(Conversation& conversation, const std::string& request,
                 std::vector<DoneCall>& done) const;

 private:
  Reply read_results(Conversation& conversation, const RunStep& step) const;
  // Returns why the run ends here, if it does.
  std::optional<RunEnd> act_on(RunStep& step, bool is_first) const;
};

}  // namespace needle::cli
