#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "needle/train/trainer.h"

namespace needle::cli {

struct TrainingRun {
  std::string out;
  std::string base_name;
  std::string bits;
  Trailer trailer;  // all but the score
  std::optional<std::string> plot;
  std::vector<std::string> warnings;
  bool resumes;
  bool json;
};

// Trains to the end, or to a SIGINT or a SIGTERM. It reports as it goes, and writes the files.
Exit run_training(train::Trainer& trainer, const TrainingRun& run);

}  // namespace needle::cli
