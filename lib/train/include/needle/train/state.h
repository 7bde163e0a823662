// All that a run needs in order to go on after a stop.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "needle/formats/bytes.h"
#include "needle/formats/json.h"

namespace needle::train {

struct Epoch {
  double loss = 0;  // the mean of its steps'
  std::optional<double> held_out_loss;
  std::size_t correct = 0;  // of the held-out cases

  Json json() const;
};

struct TrainingState {
  std::string fingerprint;      // of the model, the data and the settings
  bool keeps_earliest = false;  // see TrainingOptions
  std::size_t step = 0;
  double epoch_loss = 0;  // the sum over this epoch's steps so far
  std::vector<Epoch> epochs;

  std::vector<float> parameters;
  std::vector<float> first_moment;  // Adam's
  std::vector<float> second_moment;
  std::vector<float> best;  // the parameters after best_epoch()

  // From 0: the one with the most correct, and of those the earliest or the least held-out loss.
  // With nothing held out it is the last.
  std::size_t best_epoch() const;

  // As a safetensors file, followed by its digest.
  Bytes save() const;
  // It is an Error unless the file is of a run with this fingerprint and number of parameters.
  void restore(const Blob& file);
};

}  // namespace needle::train
