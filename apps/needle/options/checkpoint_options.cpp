#include "options/checkpoint_options.h"

#include <filesystem>

#include <spdlog/spdlog.h>

#include "needle/export/source.h"
#include "needle/formats/io/file.h"
#include "needle/hub/model_store.h"

namespace needle::cli {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> find_tokenizer(const fs::path& checkpoint, int generation) {
  std::error_code absent;
  const fs::path beside = checkpoint.parent_path();
  // To drop a linked folder's name is to go up as the user sees it.
  const bool named = beside.has_filename() && beside.filename() != "." && beside.filename() != "..";
  for (const fs::path& folder : {beside, named ? beside.parent_path() : beside / ".."})
    for (const char* name : {"tokenizer.model", "tokenizer/tokenizer.model"})
      if (fs::is_regular_file(folder / name, absent)) return folder / name;
  if (std::optional<fs::path> pulled = pulled_tokenizer(generation)) return pulled;
  return pulled_archive(generation);
}

// An adapter with no origin names its base, which for upstream's trainer is always a checkpoint.
bool was_tuned_on_archive(const Adapter& adapter) {
  if (const Json* tuned_from = adapter.carried.origin.find("tuned_from"))
    return tuned_from->dump() == R"("archive")";
  const Json* base = adapter.file.setting("base");
  if (base == nullptr || !base->is_string()) return false;
  return published_generation(base->as_string()) || base->as_string().ends_with(".cact");
}

// Rounded weights are not those that such an adapter was tuned on.
void match_base_of(const Adapter& adapter, const std::string& path, Source& source) {
  if (source.checkpoint() || was_tuned_on_archive(adapter)) return;
  const bool has_checkpoint = is_pulled(source, path);
  if (has_checkpoint && use_pulled_checkpoint(source)) return;
  if (adapter.carried.origin.find("tuned_from") == nullptr) return;
  if (has_checkpoint)
    fail("{}: was tuned on the checkpoint; fetch that with `needle pull {}`", adapter.name,
         pulled_checkpoint_name(source));
  spdlog::warn("{} was tuned on a checkpoint, so merged into an archive it may answer differently",
               adapter.name);
}

}  // namespace

bool is_pulled(const Source& source, const std::string& path) {
  const std::optional<fs::path> pulled = pulled_archive(source.generation());
  std::error_code absent;
  return source.archive() && pulled &&
         fs::equivalent(*pulled, find_model(path).value_or(""), absent);
}

bool use_pulled_checkpoint(Source& source) {
  const std::optional<fs::path> checkpoint = pulled_checkpoint(source.generation());
  if (!checkpoint) return false;
  if (source.use_original(Checkpoint::open(*checkpoint)))
    spdlog::info("using the checkpoint {}", checkpoint->string());
  else
    spdlog::warn("{} is not the checkpoint of this archive, so it is not used; pull both again",
                 checkpoint->string());
  return true;
}

std::string pulled_checkpoint_name(const Source& source) {
  return fs::path(published_checkpoint(source.generation()).path).filename().string();
}

void add_checkpoint_options(Command& command, CheckpointOptions& options) {
  command.group("Changes to the model");
  command
      .option("--tokenizer", options.tokenizer,
              "A checkpoint's SentencePiece model, or an archive to lift one from. By default, "
              "tokenizer.model near the checkpoint, else the pulled one")
      .value_name("FILE");
  command.option("--lora", options.lora, "A LoRA adapter to merge in").value_name("FILE");
  command
      .option("--layers", options.layers, "Keep so many of an untuned generation 3 model's layers")
      .range(2, Geometry::kMaxGlobalLayers);
  command.group("Options");
}

Source open_source(const std::string& path, const Blob& content) {
  const std::string name = input_name(path);
  const FileKind kind = within(name, [&] {
    return expect_kind(content.bytes,
                       {FileKind::archive, FileKind::pickle, FileKind::safetensors, FileKind::zip},
                       "a .cact archive or a checkpoint");
  });
  if (kind != FileKind::archive) return Source(Checkpoint::parse(name, content));
  return {within(name, [&] { return Archive::parse(content); }), name};
}

void apply(const CheckpointOptions& options, const std::string& path, Source& source,
           TokenizerNeed need) {
  std::optional<Adapter> adapter =
      options.lora ? std::optional(Adapter::open(*options.lora)) : std::nullopt;
  if (adapter) match_base_of(*adapter, path, source);
  if (options.layers) source.keep_layers(*options.layers);
  if (adapter) source.set_adapter(std::move(*adapter));

  const int generation = source.generation();
  if (options.tokenizer)
    source.set_tokenizer(*options.tokenizer);
  else if (source.archive())
    return;
  else if (const std::optional<fs::path> found = find_tokenizer(path, generation))
    source.set_tokenizer(*found);
  else if (need == TokenizerNeed::required)
    fail(
        "{}: found no tokenizer.model beside it or one folder up; name one with --tokenizer, or "
        "fetch the published one with `needle pull needle{}`",
        input_name(path), generation);
}

}  // namespace needle::cli
