#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "needle/train/examples.h"
#include "needle/train/objective.h"
#include "needle/train/state.h"

namespace needle::train {

struct TrainingOptions {
  // By default, as many as make about 500 steps, but 3 to 40.
  std::optional<std::size_t> epochs;
  std::size_t batch_size = 8;
  // At its peak. By default 0.005 for a model up to 128 wide, and beyond that in inverse
  // proportion.
  std::optional<double> learning_rate;
  std::size_t rank = 16;
  double alpha = 32;
  // Of the epochs with the most correct, the earliest is best, since it has forgotten least.
  bool keeps_earliest = false;
  std::uint64_t seed = 0;
  std::size_t threads = 0;  // 0 is one for each processor. No result depends on it
};

struct TrainingData {
  Dataset training;
  Dataset held_out;              // for its loss
  std::vector<EvalCase> scored;  // the held-out lines, even those that could not be trained on
};

// The loss or a weight is no longer a usable number.
class Diverged : public Error {
 public:
  using Error::Error;
};

// LoRA with AdamW, a step at a time.
class Trainer {
 public:
  // The model outlives this. `scoring` is for the held-out cases.
  Trainer(const AdaptedModel& model, TrainingData data, const TrainingOptions& options,
          EvalOptions scoring);

  const TrainingState& state() const { return state_; }
  void resume(const Blob& saved_state);

  std::size_t training_lines() const { return data_.training.lines; }
  std::span<const EvalCase> held_out() const { return data_.scored; }
  std::size_t epochs() const { return epochs_; }
  std::size_t steps() const { return epochs_ * steps_per_epoch_; }
  double learning_rate() const { return learning_rate_; }

  // Returns the batch's loss, or throws Diverged. An epoch's last step also scores the held-out
  // cases.
  double step();

  // Any model's answers, asked as the held-out cases are, and with a result after its calls.
  std::vector<Outcome> answers_of(const Archive& archive, std::span<const EvalCase> cases) const;

  // These two are of the best epoch, or before the first has ended, of the last step.
  enum class Format { safetensors, pickle };
  Bytes adapter_file(Format format, const std::string& base_name, const Trailer& carried) const;
  const Archive& tuned_archive();

 private:
  std::vector<const Example*> next_batch() const;
  double scheduled_rate() const;
  void update(double gradient_length);
  void end_epoch();
  [[noreturn]] void diverge(std::string_view sign) const;
  std::span<const float> kept() const {
    return state_.epochs.empty() ? state_.parameters : state_.best;
  }

  const AdaptedModel& model_;
  TrainingOptions options_;
  EvalOptions scoring_;
  TrainingData data_;
  std::size_t steps_per_epoch_;
  std::size_t epochs_;
  double learning_rate_;
  LoraLayout layout_;
  Objective objective_;
  TrainingState state_;
  std::vector<float> gradient_;
};

}  // namespace needle::train
