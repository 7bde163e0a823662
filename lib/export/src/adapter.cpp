#include "needle/export/adapter.h"

#include <algorithm>
#include <cmath>

#include "needle/formats/io/file.h"
#include "values.h"

namespace needle {
namespace {

constexpr std::string_view kPrefix = "lora/";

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

}  // namespace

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
    const Json* undated = held.setting("tuned_without_date");
    adapter.tuned_without_date = undated != nullptr && undated->is_bool() && undated->as_bool();
  });
  return adapter;
}

}  // namespace needle
