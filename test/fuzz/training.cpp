// The file from which `needle finetune --resume` goes on.
#include "fuzz/target.h"
#include "needle/train/state.h"

namespace needle::fuzz {
namespace {

train::TrainingState small_state() {
  const std::vector<float> zeros(3);
  return {.fingerprint = "f",
          .parameters = zeros,
          .first_moment = zeros,
          .second_moment = zeros,
          .best = zeros};
}

void run_resume(const Blob& input) {
  train::TrainingState state = small_state();
  state.restore(input);
  require(state.epochs.empty() || state.best_epoch() < state.epochs.size(),
          "the best epoch is one of them", "");
}

Seeds resume_seeds() {
  train::TrainingState state = small_state();
  state.step = 4;
  state.epochs = {{0.5, 0.25, 3}, {0.125}};
  return {std::string(text_of(state.save()))};
}

}  // namespace

const Target kResume{"resume", run_resume, resume_seeds};

}  // namespace needle::fuzz
