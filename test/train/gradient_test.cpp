// The loss and its gradient, against upstream's in test/data/training and against differences.
#include <cmath>
#include <numeric>

#include "needle/formats/io/file.h"
#include "needle/train/objective.h"
#include "support/catch.h"
#include "support/files.h"

namespace needle::train {
namespace {

double length_of(std::span<const float> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

struct Case {
  explicit Case(const std::string& checkpoint)
      : golden(TensorFile::parse(
            map_file(test::project_path("test/data/training") /
                     std::filesystem::path(checkpoint).replace_extension(".safetensors")),
            "a case")),
        model(Source(
                  as_float32(Checkpoint::open(test::project_path("test/data/cases") / checkpoint))),
              {}, AdaptedModel::Rounding::off),
        layout(model.archive(), count(golden.metadata, "rank"),
               static_cast<float>(golden.metadata.at("scale").as_double())) {
    for (const Json& row : golden.metadata.at("rows").as_array()) {
      Example& example = examples.emplace_back(
          Example{{},
                  count(row, "prefix_length"),
                  {{count(row, "answer_start"), row.at("tokens").as_array().size()}}});
      for (const Json& id : row.at("tokens").as_array())
        example.tokens.push_back(static_cast<TokenId>(id.as_integer()));
    }
    for (const Example& example : examples) batch.push_back(&example);
  }

  static std::size_t count(const Json& object, const char* key) {
    return static_cast<std::size_t>(object.at(key).as_integer());
  }

  // Otherwise the merged weights would be rounded to the checkpoint's type.
  static Checkpoint as_float32(Checkpoint checkpoint) {
    for (auto& [path, array] : checkpoint.file.arrays)
      if (array.type().is_float()) array = NdArray::of_floats(array.shape(), floats_of(array));
    return checkpoint;
  }

  static std::vector<float> floats_of(const NdArray& array) {
    std::vector<float> values(array.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(array.number(i));
    return values;
  }

  // `kind` is "lora" or "gradient".
  std::vector<float> vector_of(const std::string& kind) const {
    std::vector<float> all;
    for (const LoraLayout::Kernel& kernel : layout.kernels())
      for (const char letter : {'A', 'B'})
        for (const float value :
             floats_of(golden.arrays.at(fmt::format("{}/{}/{}", kind, kernel.path, letter))))
          all.push_back(value);
    return all;
  }

  Objective::Options options(std::size_t threads) const {
    return {count(golden.metadata, "window"), 512, threads};
  }

  TensorFile golden;
  AdaptedModel model;
  LoraLayout layout;
  std::vector<Example> examples;
  std::vector<const Example*> batch;
};

TEST_CASE("the loss and each factor's gradient are upstream's, on any number of threads") {
  const Case c(
      GENERATE("gen2-odd.pkl", "gen2-long.pkl", "gen3-odd.safetensors", "gen3-long.safetensors"));
  const std::vector<float> parameters = c.vector_of("lora");
  std::vector<float> gradient(parameters.size());
  Objective objective(c.model, c.layout, c.options(1));
  objective.set_adapter(parameters);
  CHECK(objective.loss(c.batch, gradient) ==
        Approx(c.golden.metadata.at("loss").as_double()).epsilon(1e-5));

  const std::vector<float> wanted = c.vector_of("gradient");
  std::vector<float> error(wanted.size());
  std::ranges::transform(gradient, wanted, error.begin(), std::minus());
  const std::vector<NamedFloats> errors = c.layout.named(error);
  for (std::size_t i = 0; i < errors.size(); ++i) {
    CAPTURE(errors[i].path);
    CHECK(length_of(errors[i].values) < 1e-4 * length_of(c.layout.named(wanted)[i].values));
  }

  std::vector<float> shared(parameters.size());
  Objective threaded(c.model, c.layout, c.options(3));
  threaded.set_adapter(parameters);
  threaded.loss(c.batch, shared);
  CHECK(std::ranges::equal(shared, gradient));
}

TEST_CASE("finite differences agree, along each factor's gradient", "[serial]") {
  const Case c(GENERATE("gen2-odd.pkl", "gen3-odd.safetensors"));
  const std::span batch = std::span(c.batch).first(3);
  const std::vector<float> parameters = c.vector_of("lora");
  std::vector<float> gradient(parameters.size());
  Objective objective(c.model, c.layout, c.options(1));
  objective.set_adapter(parameters);
  objective.loss(batch, gradient);

  for (const NamedFloats& factor : c.layout.named(gradient)) {
    constexpr double kStep = 0.01;
    const double length = length_of(factor.values);
    const auto loss_after = [&](double step) {
      std::vector<float> moved = parameters;
      for (const float& slope : factor.values)
        moved[&slope - gradient.data()] += static_cast<float>(step * slope / length);
      objective.set_adapter(moved);
      return objective.loss(batch);
    };
    CAPTURE(factor.path);
    CHECK((loss_after(kStep) - loss_after(-kStep)) / (2 * kStep) == Approx(length).epsilon(0.01));
  }
}

}  // namespace
}  // namespace needle::train
