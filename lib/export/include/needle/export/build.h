// Checkpoint to archive:
//
//   Source source(Checkpoint::open("needle3.safetensors"));
//   source.set_tokenizer("tokenizer.model");
//   source.set_adapter(Adapter::open("adapter.safetensors"));  // if there is one
//   const Build build = build_archive(source, {.bits = BitsMap::parse("4")});
//   build.save("needle3.cact");
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "needle/export/bits_map.h"
#include "needle/export/source.h"
#include "needle/formats/archive.h"
#include "needle/kernels/distortion.h"

namespace needle {

// Called on the caller's thread, with the fraction done. It must not throw.
using Progress = std::function<void(double)>;

struct BuildOptions {
  // By default, what the adapter was trained for, else an archive's own, else the config's
  // weight_bits, else 4.
  std::optional<BitsMap> bits;
  std::optional<std::size_t> group;      // by default an archive's own, else 128
  std::optional<std::size_t> kv_window;  // in place of the source's; 0 is off
  std::size_t threads = 0;               // 0 is one for each processor
  Progress progress;
  bool is_bare = false;  // with no trailer, as upstream writes it
};

struct Build {
  Archive archive;                               // in memory
  std::vector<kernels::Distortion> distortions;  // for each of its tensors
  std::string bits;                              // the width or the map that was used
  std::string bits_origin;                       // "as given", "from the adapter", ...
  std::vector<std::string> warnings;             // including the source's
  std::vector<std::string> notes;                // about the model, which no option would change

  // Gives the archive this trailer, in which it records the widths.
  void seal(Trailer trailer);

  // The file appears whole or not at all.
  void save(const std::filesystem::path& path) const;
};

Build build_archive(const Source& source, const BuildOptions& options = {});

// The model in memory, with every tensor as float32 (Archive::Weights::float32), to run a
// checkpoint as it was trained. Its codebooks are zeros. A weight that is not finite is an Error.
Archive unquantized_archive(const Source& source);

}  // namespace needle
