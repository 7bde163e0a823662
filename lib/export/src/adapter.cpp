#include "needle/export/adapter.h"

#include <algorithm>
#include <cmath>

#include <Eigen/Core>

#include "needle/formats/io/file.h"
#include "values.h"

namespace needle {
namespace {

constexpr std::string_view kPrefix = "lora/";
constexpr std::string_view kLayersPrefix = "stack/layers/";
constexpr std::string_view kCarriedKey = "needle";

const NdArray& factor(const TensorFile& file, const std::string& kernel, char letter) {
  const std::string path = fmt::format("{}{}/{}", kPrefix, kernel, letter);
  const NdArray* array = file.find(path);
  if (array == nullptr) fail("{} is missing; expected both A and B", path);
  if (!array->type().is_float() || array->shape().size() < 2 || array->size() == 0)
    fail("{} is {} {}; expected floating-point matrices", path, to_string(array->type()),
         to_string(array->shape()));
  check_values(path, *array, Range::f32);
  return *array;
}

Adapter::Factors read_factors(const TensorFile& file, const std::string& kernel) {
  const NdArray& a = factor(file, kernel, 'A');
  const NdArray& b = factor(file, kernel, 'B');
  Shape expected = a.shape();
  expected[expected.size() - 2] = a.cols();
  expected.back() = b.cols();
  if (b.shape() != expected)
    fail("{}: A has shape {} and B has {}; expected B to have {}", kernel, to_string(a.shape()),
         to_string(b.shape()), to_string(expected));
  return {a, b};
}

float read_scale(const TensorFile& file) {
  const Json* given = file.setting("scale");
  if (given == nullptr) fail("has no scale; expected the number by which A * B is multiplied");
  const auto scale = static_cast<float>(within("scale", [&] { return given->as_double(); }));
  if (!std::isfinite(scale)) fail("scale is {}; expected one that fits f32", given->dump());
  return scale;
}

std::string read_trained_bits(const TensorFile& file) {
  for (const std::string_view key : {"qat_bits_map", "qat_bits"})
    if (const Json* given = file.setting(key))
      return given->is_string() ? given->as_string() : given->dump();
  return {};
}

// Other trainers, and needle's first, leave no record. None of them told the model the day.
Trailer read_carried(const TensorFile& file) {
  const Json* entry = file.setting(kCarriedKey);
  if (entry == nullptr) return {.settings = Json::Object{{"tell_date", false}}};
  return within(kCarriedKey, [&] {
    const Json record = Json::parse(entry->as_string());
    const Json* tools = record.given("tools");
    return Trailer{tools != nullptr ? std::optional(tools->as_string()) : std::nullopt,
                   tool_style_named(record.at("style").as_string()),
                   record.at("settings").as_object(), record.at("origin").as_object()};
  });
}

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

std::span<float> elements_of(Matrix& matrix) {
  return {matrix.data(), static_cast<std::size_t>(matrix.size())};
}

Matrix read_matrix(const NdArray& array) {
  Matrix matrix(array.rows(), array.cols());
  read_floats(array, elements_of(matrix));
  return matrix;
}

void merge_into(std::span<float> out, const NdArray& kernel, const Adapter::Factors& factors,
                float scale) {
  if (kernel.shape().size() > 2) {
    const std::size_t step = out.size() / kernel.shape()[0];
    for (std::size_t i = 0; i < kernel.shape()[0]; ++i)
      merge_into(out.subspan(i * step, step), kernel[i], {factors.a[i], factors.b[i]}, scale);
    return;
  }

  // If both factors have the same 16-bit type, their product is rounded to it.
  const kernels::Precision working =
      factors.a.type() == factors.b.type() ? precision_of(factors.a) : kernels::Precision::f32;
  kernels::round_to(working, {&scale, 1});
  const Matrix a = read_matrix(factors.a);
  const Matrix b = read_matrix(factors.b);
  read_floats(kernel, out);

  constexpr Eigen::Index kRowsAtOnce = 32;  // so that the passes below stay in the cache
  Matrix update;
  for (Eigen::Index row = 0; row < a.rows(); row += kRowsAtOnce) {
    update.noalias() = a.middleRows(row, std::min(kRowsAtOnce, a.rows() - row)) * b;
    kernels::round_to(working, elements_of(update));
    update *= scale;
    kernels::round_to(working, elements_of(update));
    kernels::round_to(precision_of(kernel), elements_of(update));
    const std::span<float> sum = out.subspan(row * b.cols(), update.size());
    Eigen::Map<Matrix>(sum.data(), update.rows(), update.cols()) += update;
    kernels::round_to(precision_of(kernel), sum);
  }
}

}  // namespace

bool is_adapted(const TensorSpec& spec) {
  return std::ranges::count(kAdaptedRoles, spec.role) != 0;
}

// It is text, so that a pickle keeps it exactly.
Json::Member carried_entry(const Trailer& carried) {
  const Json record = Json::Object{{"tools", carried.tools},
                                   {"style", to_string(carried.style)},
                                   {"settings", carried.settings},
                                   {"origin", carried.origin}};
  return {std::string(kCarriedKey), record.dump()};
}

Shape Adapter::Factors::product_shape() const {
  Shape shape = a.shape();
  shape.back() = b.cols();
  return shape;
}

Adapter Adapter::open(const std::filesystem::path& path) {
  const std::string name = input_name(path);
  const Blob content = map_file(path);
  return while_unchanged(content, [&] {
    return from_file(name,
                     within(name, [&] { return TensorFile::parse(content, "a LoRA adapter"); }));
  });
}

Adapter Adapter::from_file(const std::string& name, TensorFile file) {
  Adapter adapter{name, std::move(file)};
  within(name, [&] {
    const TensorFile& held = adapter.file;
    if (!held.is_adapter())
      fail("{}; expected a LoRA adapter, with lora/<path>/A and /B",
           held.setting("config") != nullptr ? "is a checkpoint" : "has no lora tensors");
    if (held.setting("languages") != nullptr)
      fail("is a Whistle speech adapter; expected one for a Needle tool-calling model");

    for (const auto& [path, array] : held.arrays) {
      if (!path.starts_with(kPrefix) || path.size() < kPrefix.size() + 3 ||
          !(path.ends_with("/A") || path.ends_with("/B")))
        fail("holds {}; expected only lora/<path>/A and /B", path);
      const std::string kernel = path.substr(kPrefix.size(), path.size() - kPrefix.size() - 2);
      if (!adapter.kernels.contains(kernel))
        adapter.kernels.emplace(kernel, read_factors(held, kernel));
    }
    adapter.scale = read_scale(held);
    adapter.trained_bits = read_trained_bits(held);
    adapter.carried = read_carried(held);
    for (const auto& [path, factors] : adapter.kernels)
      if (path.starts_with(kLayersPrefix) && factors.a.shape().size() == 3)
        adapter.layers = factors.a.shape().front();
  });
  return adapter;
}

NdArray merge_factors(const NdArray& kernel, const Adapter::Factors& factors, float scale) {
  std::vector<float> values(kernel.size());
  merge_into(values, kernel, factors, scale);
  return NdArray::of_floats(kernel.shape(), std::move(values));
}

}  // namespace needle
