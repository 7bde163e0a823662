#include "options/model_options.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "demo.h"
#include "needle/export/build.h"
#include "needle/formats/io/file.h"
#include "needle/formats/io/identify.h"
#include "needle/hub/model_store.h"

namespace needle::cli {
namespace {

bool is_archive(const Blob& content) { return identify(content.bytes) == FileKind::archive; }

OpenedModel open_as_it_is(const std::string& name, const Blob& content) {
  const std::string shown = input_name(name);
  OpenedModel model{shown, within(shown, [&] { return Archive::parse_unverified(content); }),
                    name == demo::kName};
  if (model.archive.stores_digest()) model.start_hashing();
  return model;
}

// A checkpoint runs unquantised.
OpenedModel open_with(const CheckpointOptions& options, const std::string& name,
                      const Blob& content, TokenizerNeed need) {
  Source source = open_source(name, content);
  apply(options, name, source, need);
  const Archive archive =
      source.archive()
          ? build_archive(source, {.is_bare = true}).archive.with_trailer(source.trailer())
          : unquantized_archive(source);
  if (!options.tokenizer && !source.archive() && archive.tokenizer())
    spdlog::info("using the tokenizer {}", source.tokenizer_name());
  for (const std::string& warning : source.warnings()) spdlog::warn("{}", warning);
  return {source.name(), archive, name == demo::kName && !options.lora, source.tokenizer_name()};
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
  if (name == demo::kName) return demo::archive();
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
    return std::string(demo::kName);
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
  std::vector<Blob> contents(names.size());
  std::ranges::transform(names, contents.begin(), model_bytes);
  const bool changes_first = options.any() && std::ranges::all_of(contents, is_archive);
  std::vector<OpenedModel> models;
  models.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i)
    models.push_back(!is_archive(contents[i]) || (i == 0 && changes_first)
                         ? open_with(options, names[i], contents[i], need)
                         : open_as_it_is(names[i], contents[i]));
  return models;
}

OpenedModel open_model(const std::string& name, const CheckpointOptions& options,
                       TokenizerNeed need) {
  return std::move(open_models({&name, 1}, options, need).front());
}

// A failure is met again by whoever asks for the digest.
void OpenedModel::start_hashing() {
  constexpr std::size_t kWorthAThread = std::size_t{2} << 20;
  if (!hashing.valid() && archive.bytes().size() >= kWorthAThread)
    hashing = std::async([held = archive] { held.digest(); });
}

std::vector<Tool> OpenedModel::stored_tools() const {
  const std::optional<std::string_view> text = archive.tools();
  if (!text) return {};
  return within(name + ": its stored tools", [&] { return parse_tools(*text); });
}

std::optional<std::string> OpenedModel::warning_about(std::span<const Tool> tools) const {
  return is_demo ? demo::warning_about(tools) : std::nullopt;
}

void expect_one_use_of_stdin(const ModelOptions& model,
                             std::initializer_list<std::optional<std::string>> others) {
  const auto own = {model.model, model.checkpoint.lora, model.checkpoint.tokenizer};
  if (std::count(own.begin(), own.end(), "-") + std::count(others.begin(), others.end(), "-") > 1)
    throw UsageError(
        "two inputs would be read from standard input; give one of them as a file or an argument");
}

bool is_same_path(const std::string& one, const std::string& other) {
  const auto resolved = [](const std::string& name) {
    std::error_code unreadable;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(name, unreadable),
                                             unreadable);
  };
  return resolved(one) == resolved(other);
}

void expect_not_input(std::string_view flag, const std::string& out, const ModelOptions& model,
                      std::initializer_list<std::optional<std::string>> others) {
  std::vector<std::optional<std::string>> inputs{model.model, model.checkpoint.tokenizer,
                                                 model.checkpoint.lora};
  inputs.insert(inputs.end(), others);
  if (model.model && *model.model != "-")
    inputs.emplace_back(find_model(*model.model).value_or("").string());  // as pulled
  std::error_code absent;
  for (const std::optional<std::string>& input : inputs)
    if (input && (*input == "-" ? io::is_standard_input(out)
                                : std::filesystem::equivalent(out, *input, absent)))
      throw UsageError(fmt::format("{} is an input; expected {} to name another file", out, flag));
}

}  // namespace needle::cli
