#pragma once

#include <memory>
#include <span>

#include "needle/export/adapted_model.h"
#include "needle/train/example.h"
#include "needle/train/lora.h"

namespace needle::train {

// The loss as a function of an adapter, through the weights as they would ship. The gradient passes
// through their rounding as if that changed nothing.
class Objective {
 public:
  struct Options {
    std::size_t window;   // the recent positions that a token sees besides the prefix; 0 is all
    std::size_t longest;  // of any example
    std::size_t threads;  // 0 is one for each processor
  };

  // The model and the layout outlive this.
  Objective(const AdaptedModel& model, const LoraLayout& layout, Options options);
  ~Objective();

  // Merges the adapter into the model. The parameters must last until the next call.
  void set_adapter(std::span<const float> parameters);

  // The mean cross-entropy of the answers' tokens. Unless `gradient` is empty, it is filled in.
  double loss(std::span<const Example* const> examples, std::span<float> gradient = {});

 private:
  class Network;
  std::unique_ptr<Network> network_;
};

}  // namespace needle::train
