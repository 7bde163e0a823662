// What the modes of `needle generate` share, with each other and with `needle run`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "command.h"
#include "needle/chat/conversation.h"
#include "options/engine_options.h"
#include "options/model_options.h"
#include "options/request_options.h"

namespace needle::cli {

inline constexpr std::string_view kNoToolsNote =
    "there are no tools, so the prompt is continued as it stands; name some with --tools";

struct GenerateOptions {
  ModelOptions model;
  std::optional<std::string> prompt;
  std::optional<std::string> batch;
  std::optional<std::string> tools;
  std::optional<std::string> schema;
  bool lines = false;
  bool raw = false;
  SettingFlags settings;
  EngineFlags engine;
  bool show_prompt = false;
  bool json = false;
};

// The options that the two commands share come in two parts, and each puts its own between them.
struct RequestOptions {
  Option text, prompt, lines, tools, show_prompt;
};
RequestOptions add_request_options(Command& command, GenerateOptions& options);
void add_answering_options(Command& command, GenerateOptions& options);

struct Generator {
  OpenedModel model;
  std::unique_ptr<Engine> engine;
  std::shared_ptr<const Toolbox> toolbox;  // null when prompts are continued as they stand
  SettingFlags flags;                      // over the stored settings
  DecodeOptions decoding;
  bool raw;
  bool extracts;  // the toolbox is that of --schema

  // Whether the result is the model's text, and not its calls.
  bool gives_text(const Toolbox* tools) const { return tools == nullptr || !decoding.grammar; }

  // Adds the warnings that only the command line knows of.
  void add_warnings(const Toolbox* tools, Reply& reply) const;

  Exit exit_for(const Toolbox* tools, const Reply& reply) const;
};

// Opens the model and starts its engine. Without `given`, the tools are the archive's own.
Generator make_generator(const GenerateOptions& options, std::optional<GivenTools> given);

// Puts a reply's warnings, error, withheld and corrected calls, and timings on stderr.
void log_reply(const Reply& reply, bool failure_is_error, bool with_explanation);

// Null for a toolbox that holds no tools.
std::shared_ptr<const Toolbox> unless_empty(std::shared_ptr<const Toolbox> toolbox);

// --batch
Exit answer_lines(const Generator& generator, const std::string& path);

}  // namespace needle::cli
