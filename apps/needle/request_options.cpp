#include "request_options.h"

#include <spdlog/spdlog.h>

#include "tool_options.h"

namespace needle::cli {

DecodeOptions DecodeFlags::options() const {
  if (no_grammar && think != "auto")
    spdlog::warn("--think has no effect with --no-grammar, which forces nothing");
  if (temperature == 0 && (top_k || top_p))
    spdlog::warn("--top-k and --top-p have no effect without --temperature");
  const Think chosen = think == "on" ? Think::on : Think::off;
  return {.max_new_tokens = max_new_tokens,
          .grammar = !no_grammar,
          .think = think == "auto" ? Think::automatic : chosen,
          .sampling = {temperature, top_k.value_or(0), top_p.value_or(1), seed},
          .min_confidence = min_confidence.value_or(0)};
}

void add_decode_options(Command& command, DecodeFlags& flags) {
  command.flag("--no-grammar", flags.no_grammar,
               "Mask and force nothing, so that a call may be invalid");
  command.option("--max-new-tokens", flags.max_new_tokens, "The most tokens in an answer")
      .range(1, INT32_MAX);
  command.option("--think", flags.think, "Whether reasoning comes before the call")
      .one_of({"auto", "on", "off"});
  command
      .option("--max-tools", flags.max_tools,
              "Offer only so many tools, those that best match the request")
      .range(1, kMaxTools);
}

void add_sampling_options(Command& command, DecodeFlags& flags) {
  command.option("--temperature", flags.temperature, "0 takes the likeliest token")
      .value_name("T")
      .range(0, 1e6);
  command.option("--top-k", flags.top_k, "Sample from so many of the likeliest tokens; 0 is all");
  command
      .option("--top-p", flags.top_p,
              "Sample from the likeliest tokens that reach this probability")
      .value_name("P")
      .range(0, 1);
  command.option("--seed", flags.seed, "Make sampling repeatable");
  command
      .option("--min-confidence", flags.min_confidence, "Suppress calls whose confidence is lower")
      .value_name("P")
      .range(0, 1e6);
}

std::shared_ptr<Toolbox> given_toolbox(const std::optional<std::string>& tools,
                                       const std::optional<std::string>& schema,
                                       const DecodeFlags& flags) {
  if (tools) {
    const JsonArgument argument = read_json_argument("--tools", *tools);
    std::vector<Tool> list = tools_in(argument);
    return within(argument.place, [&] {
      return std::make_shared<Toolbox>(std::move(list), ToolboxOptions{flags.max_tools});
    });
  }
  if (!schema) return nullptr;
  const JsonArgument argument = read_json_argument("--schema", *schema);
  const Json json = json_in(argument);
  return within(argument.place, [&] {
    return std::make_shared<Toolbox>(std::vector{tool_from_schema(json)},
                                     ToolboxOptions{.calls = {.most = 1}});
  });
}

std::shared_ptr<Toolbox> stored_toolbox(const OpenedModel& model, const DecodeFlags& flags) {
  std::vector<Tool> tools = model.stored_tools();
  return within(model.name, [&] {
    return std::make_shared<Toolbox>(std::move(tools), ToolboxOptions{flags.max_tools});
  });
}

std::shared_ptr<Toolbox> line_toolbox(const Json& tools, const DecodeFlags& flags) {
  return within("tools", [&] {
    return std::make_shared<Toolbox>(parse_tools(tools), ToolboxOptions{flags.max_tools});
  });
}

}  // namespace needle::cli
