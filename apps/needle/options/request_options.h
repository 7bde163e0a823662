// What a model is offered, and how its answers are decoded.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "needle/chat/decode_options.h"
#include "needle/chat/toolbox.h"
#include "options/model_options.h"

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
  std::optional<std::string> guard;
  std::optional<std::string> tool_style;
  bool local_times = false;
  std::optional<std::string> now;

  // It warns of flags that the others leave without effect.
  DecodeOptions options() const;
  ToolboxOptions toolbox_options(const OpenedModel& model) const;
};

Option add_guard_option(Command& command, std::optional<std::string>& guard);
Option add_tool_style_option(Command& command, std::optional<std::string>& style);
Option add_local_times_option(Command& command, bool& local_times);

// The clock of --now. A bad value is a UsageError.
WallClock clock_named(const std::string& now);

// Those three options, and --now, --no-grammar, --max-new-tokens, --think and --max-tools.
void add_decode_options(Command& command, DecodeFlags& flags);

// --temperature, --top-k, --top-p, --seed and --min-confidence.
void add_sampling_options(Command& command, DecodeFlags& flags);

// What --tools or --schema holds.
struct GivenTools {
  std::string place;  // for errors
  ToolList list;
};

// Empty if neither is given.
std::optional<GivenTools> given_tools(const std::optional<std::string>& tools,
                                      const std::optional<std::string>& schema = {});

// From the tools that were given, or else from those stored in the archive. It may hold none.
std::shared_ptr<Toolbox> make_toolbox(std::optional<GivenTools> given, const OpenedModel& model,
                                      const DecodeFlags& flags);

}  // namespace needle::cli
