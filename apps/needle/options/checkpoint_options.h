// --tokenizer, --lora and --layers, for every command that takes a model.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "command.h"
#include "needle/formats/archive.h"

namespace needle {
class Source;
}

namespace needle::cli {

struct CheckpointOptions {
  std::optional<std::string> tokenizer;
  std::optional<std::string> lora;
  std::optional<std::size_t> layers;

  bool any() const { return tokenizer || lora || layers; }
};

void add_checkpoint_options(Command& command, CheckpointOptions& options);

// Scoring given ids is all that a model without a tokenizer can do.
enum class TokenizerNeed { required, optional };

// The checkpoint or the archive at `path`, whose bytes are `content`.
Source open_source(const std::string& path, const Blob& content);

// Whether the source is the archive that `needle pull` fetched.
bool is_pulled(const Source& source, const std::string& path);

// For such an archive: rounding it again would add to its error, so whatever changes is taken from
// its checkpoint. Returns false if that has not been pulled. It warns if the two do not belong
// together.
bool use_pulled_checkpoint(Source& source);

// What `needle pull` takes for that checkpoint.
std::string pulled_checkpoint_name(const Source& source);

// Without --tokenizer, a checkpoint's is looked for beside `path`, one folder up, and in the pulled
// model.
void apply(const CheckpointOptions& options, const std::string& path, Source& source,
           TokenizerNeed need = TokenizerNeed::required);

}  // namespace needle::cli
