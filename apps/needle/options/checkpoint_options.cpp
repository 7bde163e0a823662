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

}  // namespace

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
  if (options.layers) source.keep_layers(*options.layers);
  if (options.lora) source.set_adapter(Adapter::open(*options.lora));

  const auto generation = static_cast<int>(source.geometry().generation);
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
