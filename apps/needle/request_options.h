// What a model is offered, and how its answers are decoded.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "model_options.h"
#include "needle/chat/answer.h"
#include "needle/chat/toolbox.h"

namespace needle::cli {

struct DecodeFlags {
  bool no_grammar = false;
  std::size_t max_new_tokens = DecodeOptions().max_new_tokens;
  std::string think = "auto";
  std::optional<std::size_t> max_tools;
  double temperature = 0;
  std::optional<std::size_t> top_k;
  std::optional<double> top_p;
  std::optional<std::size_t> seed;
  std::optional<double> min_confidence;

  // It warns of flags that the others leave without effect.
  DecodeOptions options() const;
};

// --no-grammar, --max-new-tokens, --think and --max-tools.
void add_decode_options(Command& command, DecodeFlags& flags);

// --temperature, --top-k, --top-p, --seed and --min-confidence.
void add_sampling_options(Command& command, DecodeFlags& flags);

// From --tools or --schema. It is null if neither is given, and holds no tools for an empty list.
std::shared_ptr<Toolbox> given_toolbox(const std::optional<std::string>& tools,
                                       const std::optional<std::string>& schema,
                                       const DecodeFlags& flags);

// From the tools stored in the archive.
std::shared_ptr<Toolbox> stored_toolbox(const OpenedModel& model, const DecodeFlags& flags);

// From the "tools" of a line of JSON Lines: a tool list, or a string that holds one.
std::shared_ptr<Toolbox> line_toolbox(const Json& tools, const DecodeFlags& flags);

}  // namespace needle::cli
