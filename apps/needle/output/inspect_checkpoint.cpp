#include <algorithm>
#include <set>

#include "needle/export/source.h"
#include "needle/formats/cact/header.h"
#include "output/inspection.h"

namespace needle::cli {
namespace {

std::string_view container_name(FileKind kind) {
  return kind == FileKind::pickle ? "pickle" : kind == FileKind::zip ? "torch.save" : "safetensors";
}

// The same keys as for an archive, null where they do not apply.
Inspection inspect_arrays(const TensorFile& file, std::string_view kind, Table& facts) {
  Inspection inspection;
  Table table("rlllr");
  table.add({"index", "name", "type", "shape", "bytes"});
  std::set<std::string> types;
  std::size_t weights = 0;
  for (const auto& [path, array] : file.arrays) {
    const std::size_t index = inspection.tensors.size();
    const std::size_t bytes = array.size() * array.type().size;
    const std::string type = to_string(array.type());
    types.insert(type);
    weights += array.size();
    table.add({std::to_string(index), path, type, to_string(array.shape()), std::to_string(bytes)});
    inspection.tensors.emplace_back(Json::Object{{"index", index},
                                                 {"name", path},
                                                 {"dtype", type},
                                                 {"type", type},
                                                 {"shape", array.shape()},
                                                 {"offset", nullptr},
                                                 {"nbytes", bytes},
                                                 {"group", 0},
                                                 {"bits", 0}});
  }
  inspection.directory = table.text();
  facts.add({"contents", fmt::format("{} weights in {} tensors ({}), as {}", format_count(weights),
                                     file.arrays.size(), format_list({types.begin(), types.end()}),
                                     container_name(file.container))});
  inspection.json = Json::Object{{"kind", kind},
                                 {"generation", nullptr},
                                 {"bytes", file.content.bytes.size()},
                                 {"container", container_name(file.container)},
                                 {"header", nullptr},
                                 {"codebooks", nullptr},
                                 {"heads", Json::Array{}},
                                 {"tools", nullptr}};
  return inspection;
}

}  // namespace

Inspection inspect_checkpoint(const Checkpoint& checkpoint) {
  const Source source(checkpoint);
  Table facts("ll");
  const Json heads = describe_model(source.geometry(), checkpoint.heads, facts);
  if (!checkpoint.config.weight_bits.empty()) facts.add({"bits", checkpoint.config.weight_bits});

  Inspection inspection = inspect_arrays(checkpoint.file, "checkpoint", facts);
  inspection.title = fmt::format("a generation {} checkpoint", checkpoint.generation());
  inspection.summary = facts.text();
  inspection.json.set("generation", checkpoint.generation());
  // That of the archive that it would make, with its tokenizer.
  inspection.json.set("header", header_to_json({source.geometry(), source.tensors().size() + 1}));
  inspection.json.set("heads", heads);
  inspection.json.set("config", *checkpoint.file.setting("config"));
  return inspection;
}

Inspection inspect_adapter(const Adapter& adapter) {
  std::size_t rank = 0;
  for (const auto& [path, factors] : adapter.kernels) rank = std::max(rank, factors.a.cols());
  const Json* base = adapter.file.setting("base");
  const bool has_bits = !adapter.trained_bits.empty();

  Table facts("ll");
  facts.add({"adapts", fmt::format("{} kernels, at rank {} and scale {}", adapter.kernels.size(),
                                   rank, adapter.scale)});
  if (base != nullptr) facts.add({"base", base->is_string() ? base->as_string() : base->dump()});
  facts.add({"bits", has_bits ? adapter.trained_bits : "not recorded"});
  facts.add({"layers", std::to_string(adapter.layers)});
  const Json::Object carried = describe_trailer(adapter.carried, facts);

  Inspection inspection = inspect_arrays(adapter.file, "adapter", facts);
  inspection.title = "a LoRA adapter";
  inspection.summary = facts.text();
  inspection.json.set("rank", rank);
  inspection.json.set("layers", adapter.layers);
  for (const auto& [key, value] : carried) inspection.json.set(key, value);
  inspection.json.set("scale", adapter.scale);
  inspection.json.set("base", base != nullptr ? *base : Json());
  inspection.json.set("trained_bits", has_bits ? Json(adapter.trained_bits) : Json());
  return inspection;
}

}  // namespace needle::cli
