#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "needle/train/trainer.h"

namespace needle::cli {

struct TrainingRun {
  std::string out;
  const Source& base;
  std::string bits;
  Trailer trailer;               // all but the score and the floor
  std::vector<EvalCase> sample;  // of the lines that are trained on, to score the base on too
  std::vector<EvalCase> known;   // requests for tools that no line calls, which the base gets right
  std::optional<Archive> uncut;  // the base with all of its layers, if some are dropped
  std::optional<std::string> plot;
  std::vector<std::string> warnings;
  double min;
  bool resumes;
  bool json;
};

// Trains to the end, or to a SIGINT or a SIGTERM. It reports as it goes, and writes the result if
// it is good.
Exit run_training(train::Trainer& trainer, const TrainingRun& run);

}  // namespace needle::cli
