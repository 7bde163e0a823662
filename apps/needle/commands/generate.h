// What the modes of `needle generate` share.
#pragma once

#include <memory>
#include <string>

#include "command.h"
#include "needle/chat/conversation.h"
#include "options/model_options.h"
#include "options/request_options.h"

namespace needle::cli {

struct Generator {
  OpenedModel model;
  std::unique_ptr<Engine> engine;
  std::shared_ptr<Toolbox> toolbox;  // null when prompts are continued as they stand
  std::string system;
  DecodeFlags flags;
  DecodeOptions decoding;
  bool raw;
  bool extracts;  // the toolbox is that of --schema

  // Whether the result is the model's text, and not its calls.
  bool gives_text(const Toolbox* tools) const { return tools == nullptr || !decoding.grammar; }

  // Adds the warnings that only the command line knows of.
  void add_warnings(const Toolbox* tools, Reply& reply) const;

  Exit exit_for(const Toolbox* tools, const Reply& reply) const;
};

// Null for a toolbox that holds no tools.
std::shared_ptr<Toolbox> unless_empty(std::shared_ptr<Toolbox> toolbox);

// --batch
Exit answer_lines(const Generator& generator, const std::string& path);

}  // namespace needle::cli
