#include "options/model_options.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "demo.h"
#include "needle/export/build.h"
#include "needle/formats/cact/trailer.h"
#include "needle/formats/io/file.h"
#include "needle/formats/io/identify.h"
#include "needle/hub/model_store.h"

namespace needle::cli {
namespace {

constexpr std::string_view kDemo = "demo";

Blob demo_bytes() {
  Bytes bytes(demo::kArchive.begin(), demo::kArchive.end());
  append_bytes(bytes, make_trailer(Json::parse(text_of(demo::kTools)).dump()));
  return Blob::owning(std::move(bytes));
}

// If not, it is a checkpoint. Anything else is an Error.
bool is_archive(ByteSpan content) {
  return expect_kind(content,
                     {FileKind::archive, FileKind::pickle, FileKind::safetensors, FileKind::zip},
                     "a .cact archive or a checkpoint") == FileKind::archive;
}

}  // namespace

void add_model_options(Command& command, ModelOptions& options) {
  command
      .option("-m,--model", options.model,
              "An archive or a checkpoint; needle2 or needle3, as pulled; or demo, a built-in toy "
              "that knows five tools. By default, NEEDLE_MODEL")
      .value_name("FILE");
  add_checkpoint_options(command, options.checkpoint);
}

Blob model_bytes(const std::string& name) {
  if (name == kDemo) return demo_bytes();
  const std::optional<std::filesystem::path> path = find_model(name);
  if (!path)
    fail("{0} has not been pulled; run `needle pull {0}`, or write ./{0} for a file of that name",
         name);
  return map_file(*path);
}

std::string model_name(const ModelOptions& options, bool has_tools) {
  if (options.model) return *options.model;
  if (const std::optional<std::string> named = model_name_from_environment()) return *named;
  if (!has_tools) {
    spdlog::info("no --model given, so this is the built-in demo, a toy that knows five tools");
    return std::string(kDemo);
  }
  const std::optional<std::string> newest = newest_pulled_name();
  if (!newest)
    fail(
        "no model for these tools; fetch one with `needle pull`, name one with --model, or try "
        "`--model demo`, a toy that knows five tools");
  return *newest;
}

std::vector<OpenedModel> open_models(std::span<const std::string> names,
                                     const CheckpointOptions& options, TokenizerNeed need) {
  std::vector<OpenedModel> models;
  bool has_checkpoint = false;
  for (const std::string& name : names) {
    const std::string shown = input_name(name);
    const Blob content = model_bytes(name);
    if (within(shown, [&] { return is_archive(content.bytes); })) {
      models.push_back(
          {shown, within(shown, [&] { return Archive::parse(content); }), name == kDemo});
    } else {
      const Source source = open_source(name, content, options, need);
      models.push_back({shown, unquantized_archive(source), false, source.tokenizer_name()});
      if (!options.tokenizer && models.back().archive.tokenizer())
        spdlog::info("using the tokenizer {}", source.tokenizer_name());
      for (const std::string& warning : source.warnings()) spdlog::warn("{}", warning);
      has_checkpoint = true;
    }
  }
  if (options.any() && !has_checkpoint)
    throw UsageError(fmt::format(
        "{} is an archive; --tokenizer, --lora and --layers are for checkpoints", models[0].name));
  return models;
}

OpenedModel open_model(const std::string& name, const CheckpointOptions& options,
                       TokenizerNeed need) {
  return std::move(open_models({&name, 1}, options, need).front());
}

std::vector<Tool> OpenedModel::stored_tools() const {
  const std::optional<std::string_view> text = archive.tools();
  if (!text) return {};
  return within(name + ": its stored tools", [&] { return parse_tools(*text); });
}

std::optional<std::string> OpenedModel::warning_about(std::span<const Tool> tools) const {
  if (!is_demo) return std::nullopt;
  static const std::vector<Tool> known = parse_tools(text_of(demo::kTools));
  for (const Tool& tool : tools) {
    const auto same = std::ranges::find(known, tool.name, &Tool::name);
    if (same == known.end())
      return fmt::format(
          "the demo is a toy that knows five tools, and {} is not one of them; `needle pull` "
          "fetches a real model",
          tool.name);
  }
  return std::nullopt;
}

void expect_one_use_of_stdin(const ModelOptions& model,
                             std::initializer_list<std::optional<std::string>> others) {
  const auto own = {model.model, model.checkpoint.lora, model.checkpoint.tokenizer};
  if (std::count(own.begin(), own.end(), "-") + std::count(others.begin(), others.end(), "-") > 1)
    throw UsageError(
        "two inputs would be read from standard input; give one of them as a file or an argument");
}

void expect_not_input(std::string_view flag, const std::string& out, const ModelOptions& model,
                      std::initializer_list<std::optional<std::string>> others) {
  std::vector<std::optional<std::string>> inputs{model.model, model.checkpoint.tokenizer,
                                                 model.checkpoint.lora};
  inputs.insert(inputs.end(), others);
  if (model.model && *model.model != "-")
    inputs.emplace_back(find_model(*model.model));  // as pulled
  std::error_code absent;
  for (const std::optional<std::string>& input : inputs)
    if (input && std::filesystem::equivalent(out, *input == "-" ? "/dev/stdin" : *input, absent))
      throw UsageError(fmt::format("{} is an input; expected {} to name another file", out, flag));
}

}  // namespace needle::cli
