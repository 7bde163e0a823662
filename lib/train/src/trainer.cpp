#include "needle/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "needle/formats/digest.h"
#include "needle/model/kv_cache.h"

namespace needle::train {
namespace {

double usual_rate(const Geometry& geometry) {
  return 0.005 * std::min(1.0, 128 / static_cast<double>(geometry.d));
}

std::string fingerprint_of(const Archive& base, const Dataset& training, const Dataset& held_out,
                           const std::string& settings) {
  std::vector<ByteSpan> pieces{base.bytes(), bytes_of(settings)};
  for (const Dataset* set : {&training, &held_out})
    for (const Example& example : set->examples)
      pieces.push_back(bytes_of(std::span(example.tokens)));
  return to_hex(digest_of(pieces));
}

}  // namespace

Trainer::Trainer(const AdaptedModel& model, TrainingData data, const TrainingOptions& options,
                 EvalOptions scoring)
    : model_(model),
      options_(options),
      scoring_(std::move(scoring)),
      data_(std::move(data)),
      steps_per_epoch_((data_.training.examples.size() + options.batch_size - 1) /
                       options.batch_size),
      epochs_(options.epochs.value_or(std::clamp<std::size_t>(500 / steps_per_epoch_, 3, 40))),
      learning_rate_(options.learning_rate.value_or(usual_rate(model.archive().geometry()))),
      layout_(model.archive(), options.rank,
              static_cast<float>(options.alpha / static_cast<double>(options.rank))),
      objective_(
          model, layout_,
          {.window = 0,  // the engine keeps a whole request in view, and few examples have more
           .longest = std::max(data_.training.longest(), data_.held_out.longest()),
           .threads = options.threads}),
      gradient_(layout_.size()) {
  state_.keeps_earliest = options.keeps_earliest;
  state_.parameters = layout_.initial(options.seed);
  state_.first_moment = state_.second_moment = state_.best = gradient_;
  objective_.set_adapter(state_.parameters);
  state_.fingerprint =
      fingerprint_of(model.archive(), data_.training, data_.held_out,
                     fmt::format("{} {} {} {} {} {}", epochs_, options.batch_size, learning_rate_,
                                 options.rank, options.alpha, options.seed));
}

void Trainer::resume(const Blob& saved_state) {
  state_.restore(saved_state);
  if (state_.step > steps() || state_.epochs.size() != state_.step / steps_per_epoch_)
    fail("is damaged: it is at step {}, after {} epochs", state_.step, state_.epochs.size());
  objective_.set_adapter(state_.parameters);
}

std::vector<const Example*> Trainer::next_batch() const {
  const std::vector<std::size_t> order =
      shuffled(data_.training.examples.size(), options_.seed, 1 + state_.step / steps_per_epoch_);
  std::vector<const Example*> batch;
  for (std::size_t i = state_.step % steps_per_epoch_ * options_.batch_size;
       i < order.size() && batch.size() < options_.batch_size; ++i)
    batch.push_back(&data_.training.examples[order[i]]);
  return batch;
}

// It rises over the first twentieth of the steps, and then falls along a cosine.
double Trainer::scheduled_rate() const {
  const auto warm_up = static_cast<double>(std::max<std::size_t>(steps() / 20, 1));
  const auto done = static_cast<double>(state_.step - 1);
  if (done < warm_up) return learning_rate_ * (done + 1) / warm_up;
  return learning_rate_ *
         (1 + std::cos(std::numbers::pi * (done - warm_up) /
                       (static_cast<double>(steps()) - warm_up))) /
         2;
}

// AdamW, with the gradient clipped to a length of 1.
void Trainer::update(double gradient_length) {
  constexpr float kBeta1 = 0.9F, kBeta2 = 0.999F, kEpsilon = 1e-8F, kDecay = 1e-4F;
  const auto clip = static_cast<float>(1 / std::max(gradient_length, 1.0));
  const auto rate = static_cast<float>(scheduled_rate());
  const auto count = static_cast<float>(state_.step);
  const float first_bias = 1 - std::pow(kBeta1, count);
  const float second_bias = 1 - std::pow(kBeta2, count);
  for (std::size_t i = 0; i < gradient_.size(); ++i) {
    const float slope = gradient_[i] * clip;
    const float first = state_.first_moment[i] += (1 - kBeta1) * (slope - state_.first_moment[i]);
    const float second = state_.second_moment[i] +=
        (1 - kBeta2) * (slope * slope - state_.second_moment[i]);
    float& value = state_.parameters[i];
    value -=
        rate * (first / first_bias / (std::sqrt(second / second_bias) + kEpsilon) + kDecay * value);
  }
}

double Trainer::step() {
  const double loss = objective_.loss(next_batch(), gradient_);
  const double length =
      std::sqrt(std::inner_product(gradient_.begin(), gradient_.end(), gradient_.begin(), 0.0));
  ++state_.step;
  if (!std::isfinite(loss) || !std::isfinite(length))
    diverge("the loss or its gradient is NaN or infinite");
  update(length);
  try {
    objective_.set_adapter(state_.parameters);
  } catch (const Error& error) {
    diverge(error.what());
  }
  state_.epoch_loss += loss;
  if (state_.step % steps_per_epoch_ == 0) end_epoch();
  return loss;
}

void Trainer::diverge(std::string_view sign) const {
  model_.expect_unchanged();  // an overwritten base gives the same signs
  throw Diverged(fmt::format("training diverged at step {}: {}; a lower learning rate may help",
                             state_.step, sign));
}

void Trainer::end_epoch() {
  Epoch epoch{std::exchange(state_.epoch_loss, 0) / static_cast<double>(steps_per_epoch_)};
  if (!data_.held_out.examples.empty()) {
    epoch.held_out_loss = objective_.loss(data_.held_out.pointers());
    if (!std::isfinite(*epoch.held_out_loss)) diverge("the held-out loss is NaN or infinite");
  }
  if (!held_out().empty()) {
    Engine engine(model_.archive(), {.pass = {options_.threads}});
    epoch.correct =
        Score(held_out(), evaluate(engine, nullptr, held_out(), scoring_).outcomes).correct;
  }
  state_.epochs.push_back(epoch);
  if (state_.best_epoch() + 1 == state_.epochs.size()) state_.best = state_.parameters;
}

std::vector<Outcome> Trainer::answers_of(const Archive& archive,
                                         std::span<const EvalCase> cases) const {
  Engine engine(archive, {.pass = {options_.threads}});
  EvalOptions options = scoring_;
  options.tries_a_result = true;
  return evaluate(engine, nullptr, cases, options).outcomes;
}

Bytes Trainer::adapter_file(Format format, const std::string& base_name,
                            const Trailer& carried) const {
  // Upstream has one key for a whole number of bits, and another for any map.
  const std::string& bits = model_.bits();
  const bool is_whole = bits.size() == 1;
  const std::string map = bits.find('=') != std::string::npos ? bits : "default=" + bits;
  const Json::Object settings{{"scale", options_.alpha / static_cast<double>(options_.rank)},
                              {"base", base_name},
                              {"rank", options_.rank},
                              {"seed", options_.seed},
                              {"qat_bits", is_whole ? Json::parse(bits) : Json()},
                              {"qat_bits_map", is_whole || bits.empty() ? Json() : Json(map)},
                              carried_entry(carried)};
  return (format == Format::pickle ? make_adapter_pickle : make_safetensors)(layout_.named(kept()),
                                                                             settings);
}

const Archive& Trainer::tuned_archive() {
  if (!std::ranges::equal(kept(), state_.parameters)) objective_.set_adapter(kept());
  return model_.archive();
}

}  // namespace needle::train
