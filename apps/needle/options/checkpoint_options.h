// --tokenizer, --lora and --layers, for every command that takes a checkpoint.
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

// Opens the checkpoint at `path`, whose bytes are `content`, and applies the options. Without
// --tokenizer it looks beside the checkpoint, one folder up, and at the pulled model.
Source open_source(const std::string& path, const Blob& content, const CheckpointOptions& options,
                   TokenizerNeed need = TokenizerNeed::required);

}  // namespace needle::cli
