#include "needle/export/checkpoint.h"

#include <algorithm>
#include <set>

#include "needle/formats/io/file.h"

namespace needle {
namespace {

using Paths = std::set<std::string, std::less<>>;

void check_is_checkpoint(const TensorFile& file) {
  if (file.is_adapter()) fail("is a LoRA adapter; expected the checkpoint that it was trained on");
  if (file.has_path_under("stack/layers/block/cross_attn/"))
    fail("is a Whistle speech checkpoint; expected a Needle tool-calling model");
  const Json* version = file.setting("format_version");
  if (version == nullptr && file.setting("config") == nullptr)
    fail(
        "has no format_version or config; expected a Needle checkpoint, which has them and params");
  const std::string found = version == nullptr ? "missing" : version->dump();
  if (found != "2" && found != "\"2\"") fail("format_version is {:.40}; expected 2", found);
  if (file.setting("config") == nullptr) fail("has no config; expected the model's sizes in one");
  if (file.arrays.empty()) fail("has no params; expected the model's tensors");
}

// A head's sizes are not all in the config: they follow from its tensors.
Head measure_head(const TensorFile& file, HeadKind kind, std::size_t generation) {
  const auto length = [&](std::string_view stem, std::size_t axes, std::size_t axis) {
    const std::string path = fmt::format("{}/{}", head_key(kind, generation), stem);
    const NdArray* array = file.find(path);
    if (array == nullptr) fail("{} is missing; expected it with the rest of its head", path);
    if (array->shape().size() != axes)
      fail("{} has shape {}; expected {} axes", path, to_string(array->shape()), axes);
    return array->shape()[axis];
  };
  Head head{.kind = kind, .outputs = length("proj/kernel", 2, 1), .packed = generation == 3};
  head.probes = generation == 2 ? length("probes", 2, 0) : length("probes", 3, 1);
  head.queries = generation == 2 ? 0 : length("query", 2, 0);
  head.validate(generation);
  return head;
}

void check_tensor(const TensorFile& file, const std::string& path, const TensorSpec& spec,
                  std::size_t layers) {
  Shape expected = spec.stored_shape;
  if (spec.scope == TensorSpec::Scope::layer) expected.insert(expected.begin(), layers);
  const NdArray* array = file.find(path);
  if (array == nullptr) {
    if (spec.role == Role::head_bias || spec.role == Role::head_calibration) return;
    fail("{} is missing; the config implies one of shape {}", path, to_string(expected));
  }
  if (array->shape() != expected)
    fail("{} has shape {}; the config implies {}", path, to_string(array->shape()),
         to_string(expected));
  if (!array->type().is_float())
    fail("{} is {}; expected f16, bf16, f32 or f64", path, to_string(array->type()));
}

// Returns the paths of those that an archive would hold.
Paths check_tensors(const Checkpoint& checkpoint) {
  const Geometry& geometry = checkpoint.config.geometry;
  Paths paths;
  for (TensorSpec& spec : tensor_layout(geometry, checkpoint.heads, false)) {
    if (spec.scope == TensorSpec::Scope::site)
      spec.index = checkpoint.config.site_numbers[spec.index];
    const std::string path = spec.checkpoint_path();
    if (!path.empty() && paths.insert(path).second)
      check_tensor(checkpoint.file, path, spec, geometry.layers);
  }
  return paths;
}

bool is_training_leftover(std::string_view path) {
  return path.starts_with("mtp_") || path.starts_with("ab_scales") ||
         path.ends_with("_head/log_temp") || path == "embedding_head/bias";
}

void warn_of_unused(Checkpoint& checkpoint, const Paths& used) {
  constexpr std::size_t kMostNamed = 4;
  std::string names;
  std::size_t count = 0;
  for (const auto& [path, array] : checkpoint.file.arrays) {
    if (used.contains(path) || is_training_leftover(path)) continue;
    if (count++ < kMostNamed) names += (names.empty() ? "" : ", ") + path;
  }
  if (count > kMostNamed) names += fmt::format(" and {} more", count - kMostNamed);
  if (count > 0)
    checkpoint.warnings.push_back(
        fmt::format("{}: the config implies no use for {}", checkpoint.name, names));
}

}  // namespace

Checkpoint Checkpoint::open(const std::filesystem::path& path) {
  return parse(input_name(path), map_file(path));
}

Checkpoint Checkpoint::parse(const std::string& name, const Blob& content) {
  return while_unchanged(content, [&] {
    return from_file(name,
                     within(name, [&] { return TensorFile::parse(content, "a checkpoint"); }));
  });
}

Checkpoint Checkpoint::from_file(const std::string& name, TensorFile file) {
  Checkpoint checkpoint{name, std::move(file)};
  within(name, [&] {
    const TensorFile& held = checkpoint.file;
    check_is_checkpoint(held);
    const std::size_t generation = held.find("stack/layers/block/hadamard_mlp/w1a") ? 3 : 2;
    checkpoint.config =
        within("config", [&] { return read_config(*held.setting("config"), generation); });
    for (const std::string& warning : checkpoint.config.warnings)
      checkpoint.warnings.push_back(fmt::format("{}: {}", name, warning));
    for (const HeadKind kind : head_kinds(generation))
      if (held.has_path_under(fmt::format("{}/", head_key(kind, generation))))
        checkpoint.heads.push_back(measure_head(held, kind, generation));
    warn_of_unused(checkpoint, check_tensors(checkpoint));
  });
  return checkpoint;
}

}  // namespace needle
