#pragma once

#include <cmath>
#include <cstddef>
#include <span>

#include "needle/formats/error.h"
#include "needle/kernels/kernel_set.h"

namespace needle::model {

// What ordered_steps one row of logits into log-probabilities.
class Softmax {
 public:
  Softmax(const kernels::KernelSet& kernels, std::span<const float> logits)
      : likeliest_(kernels.argmax(logits.data(), logits.size())),
        peak_(logits[likeliest_]),
        log_total_(std::log(kernels.sum_exp(logits.data(), logits.size(), peak_))) {}

  std::size_t likeliest() const { return likeliest_; }
  float largest_probability() const { return std::exp(-log_total_); }
  float log_of(float logit) const { return logit - peak_ - log_total_; }

  bool is_finite() const { return std::isfinite(peak_) && std::isfinite(log_total_); }
  void expect_finite() const {
    if (!is_finite())
      fail(Error::Kind::bad_model, "the model's logits are not finite, so its weights are damaged");
  }

 private:
  std::size_t likeliest_;
  float peak_;
  float log_total_;
};

}  // namespace needle::model
