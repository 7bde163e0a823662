// What `needle finetune` says of a run. docs/commands.md has the keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "needle/train/trainer.h"
#include "output/plot.h"

namespace needle::cli {

struct TrainingReport {
  const train::Trainer& trainer;
  std::string bits;
  std::vector<std::string> warnings;
  // The answers to the held-out lines, by the base and by the best epoch, if any has ended.
  std::vector<Outcome> before;
  std::optional<std::vector<Outcome>> after;
  std::optional<std::size_t> uncut;  // held-out lines that the base gets right with all its layers
  // Made-up requests for the tools that no line calls: how many the base got right, and the result.
  std::size_t known = 0;
  std::size_t still_known = 0;
  bool beats_base = true;
  std::optional<double> floor;
  std::optional<std::string> path;  // if a file was written
  std::size_t bytes = 0;

  Score score_of(const std::vector<Outcome>& outcomes) const {
    return {trainer.held_out(), outcomes};
  }
  Json json() const;
  std::string text() const;
  Plot plot() const;
};

}  // namespace needle::cli
