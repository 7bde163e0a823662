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

// Without --tokenizer, a checkpoint's is looked for beside `path`, one folder up, and in the pulled
// model.
void apply(const CheckpointOptions& options, const std::string& path, Source& source,
           TokenizerNeed need = TokenizerNeed::required);

}  // namespace needle::cli
