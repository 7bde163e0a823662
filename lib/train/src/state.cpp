#include "needle/train/state.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "needle/formats/checkpoint/tensor_file.h"
#include "needle/formats/checkpoint/writers.h"
#include "needle/formats/digest.h"

namespace needle::train {
namespace {

constexpr std::array<std::pair<const char*, std::vector<float> TrainingState::*>, 4> kVectors{
    {{"parameters", &TrainingState::parameters},
     {"first_moment", &TrainingState::first_moment},
     {"second_moment", &TrainingState::second_moment},
     {"best", &TrainingState::best}}};

std::size_t count_at(const Json& object, std::string_view key) {
  const std::int64_t count = object.at(key).as_integer();
  if (count < 0) fail("{} is {}; expected 0 or more", key, count);
  return static_cast<std::size_t>(count);
}

}  // namespace

Json Epoch::json() const {
  return Json::Object{{"loss", loss}, {"held_out_loss", held_out_loss}, {"correct", correct}};
}

std::size_t TrainingState::best_epoch() const {
  const auto merit = [this](std::size_t i) {
    return std::pair(epochs[i].correct, keeps_earliest ? -static_cast<double>(i)
                                                       : -epochs[i].held_out_loss.value_or(0));
  };
  std::size_t chosen = 0;
  for (std::size_t i = 1; i < epochs.size(); ++i)
    if (merit(i) >= merit(chosen)) chosen = i;
  return chosen;
}

Bytes TrainingState::save() const {
  std::vector<NamedFloats> arrays;
  arrays.reserve(kVectors.size());
  for (const auto& [name, member] : kVectors)
    arrays.push_back({name, {(this->*member).size()}, this->*member});
  Json::Array finished;
  for (const Epoch& epoch : epochs) finished.push_back(epoch.json());
  Bytes file = make_safetensors(arrays, {{"fingerprint", fingerprint},
                                         {"step", step},
                                         {"epoch_loss", epoch_loss},
                                         {"epochs", std::move(finished)}});
  append_value(file, digest_of(ByteSpan(file)));
  return file;
}

void TrainingState::restore(const Blob& file) {
  const ByteSpan body =
      file.bytes.first(std::max(file.bytes.size(), sizeof(Digest)) - sizeof(Digest));
  if (!std::ranges::equal(digest_of(body), file.bytes.subspan(body.size())))
    fail("is damaged, or from another version of needle; remove it, and start again");
  const TensorFile saved = TensorFile::parse({body, nullptr}, "a saved run");
  if (saved.metadata.at("fingerprint").as_string() != fingerprint)
    fail("is of a run with another model, other data or other settings; give the same as then");
  step = count_at(saved.metadata, "step");
  epoch_loss = saved.metadata.at("epoch_loss").as_double();
  for (const Json& epoch : saved.metadata.at("epochs").as_array()) {
    const Json* held_out = epoch.given("held_out_loss");
    epochs.push_back({epoch.at("loss").as_double(),
                      held_out != nullptr ? std::optional(held_out->as_double()) : std::nullopt,
                      count_at(epoch, "correct")});
  }
  for (const auto& [name, member] : kVectors) {
    std::vector<float>& values = this->*member;
    const NdArray* array = saved.find(name);
    if (array == nullptr || array->type() != kFloat32 || array->shape() != Shape{values.size()})
      fail("{} is missing or damaged", name);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(array->number(i));
  }
}

}  // namespace needle::train
