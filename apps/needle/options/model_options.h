// --model, for every command that runs one.
#pragma once

#include <future>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "command.h"
#include "needle/formats/archive.h"
#include "needle/grammar/tool_list.h"
#include "options/checkpoint_options.h"

namespace needle::cli {

struct ModelOptions {
  std::optional<std::string> model;
  CheckpointOptions checkpoint;
};

void add_model_options(Command& command, ModelOptions& options);

// `name` is a file, "needle2" or "needle3" as pulled, or "demo".
Blob model_bytes(const std::string& name);

// --model, else NEEDLE_MODEL. With neither it is the newest pulled model for a command that was
// given tools, and the demo for any other.
std::string model_name(const ModelOptions& options, bool has_tools);

struct OpenedModel {
  std::string name;  // for messages
  Archive archive;
  bool is_demo;
  std::optional<std::string> tokenizer_name;  // for a checkpoint, where that came from
  std::shared_future<void> hashing;

  // Computes the archive's digest on another thread, since it takes about as long as loading.
  void start_hashing();

  // within(name, body), but damage is reported in place of any Error that it may have caused.
  template <typename Body>
  auto reading(const Body& body) const {
    return within(name, [&] {
      try {
        return body();
      } catch (const Error&) {
        archive.expect_intact();
        throw;
      }
    });
  }

  // Those stored in the archive, if any.
  std::vector<Tool> stored_tools() const;

  // For the demo, if it was not trained on all of these.
  std::optional<std::string> warning_about(std::span<const Tool> tools) const;
};

// An archive or a checkpoint, with the options applied. Its digest is checked when it is loaded.
OpenedModel open_model(const std::string& name, const CheckpointOptions& options,
                       TokenizerNeed need = TokenizerNeed::required);

// The same for several. The options apply to each that is a checkpoint, or else to the first.
std::vector<OpenedModel> open_models(std::span<const std::string> names,
                                     const CheckpointOptions& options,
                                     TokenizerNeed need = TokenizerNeed::required);

// A UsageError if more than one of these, or of the model's files, is "-".
void expect_one_use_of_stdin(const ModelOptions& model,
                             std::initializer_list<std::optional<std::string>> others);

// A UsageError if `out`, which `flag` names, is one of those files.
void expect_not_input(std::string_view flag, const std::string& out, const ModelOptions& model,
                      std::initializer_list<std::optional<std::string>> others);

// For two outputs, which need not exist yet.
bool is_same_path(const std::string& one, const std::string& other);

}  // namespace needle::cli
