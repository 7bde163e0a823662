#include "options/request_options.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "options/tool_options.h"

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
          .min_confidence = min_confidence.value_or(0),
          .guard = guard_named(guard.value_or("on")),
          .now = now ? clock_named(*now) : WallClock()};
}

ToolboxOptions DecodeFlags::toolbox_options(const OpenedModel& model) const {
  return {.max_tools = max_tools,
          .style = tool_style_named(tool_style.value_or("tidy")),
          .local_times = local_times,
          .generation = static_cast<int>(model.archive.geometry().generation)};
}

Option add_guard_option(Command& command, std::optional<std::string>& guard) {
  return command
      .option("--guard", guard,
              "on, the default: a call needs the request's support, and values that it settles "
              "are corrected; strict: every value must also be in the request's own words; off: "
              "the model's own calls")
      .one_of({"off", "on", "strict"});
}

Option add_tool_style_option(Command& command, std::optional<std::string>& style) {
  return command
      .option(
          "--tool-style", style,
          "How the model is shown the tools: tidy, the default, as it knows them from training; "
          "vendor, as the vendor's engine does; verbatim, as they are written")
      .one_of({"tidy", "vendor", "verbatim"});
}

Option add_local_times_option(Command& command, bool& local_times) {
  return command.flag("--local-times", local_times, "Let a time or a date-time have no UTC offset");
}

WallClock clock_named(const std::string& now) {
  try {
    return WallClock::parse(now);
  } catch (const Error& error) {
    throw UsageError(fmt::format("--now: {}", error.what()));
  }
}

void add_decode_options(Command& command, DecodeFlags& flags) {
  command.group("Tools and guard");
  add_guard_option(command, flags.guard);
  command
      .option("--now", flags.now,
              "The present, such as 2026-03-02T09:30, for the guard and to tell the model the day; "
              "or none. By default, the machine's. A date: in the system text comes first")
      .value_name("TIME");
  add_tool_style_option(command, flags.tool_style);
  add_local_times_option(command, flags.local_times);
  command
      .option("--max-tools", flags.max_tools,
              "Offer only so many tools, those that best match the request")
      .range(1, kMaxTools);
  command.group("Decoding");
  command.flag("--no-grammar", flags.no_grammar,
               "Mask and force nothing, so that a call may be invalid");
  command.option("--max-new-tokens", flags.max_new_tokens, "The most tokens in an answer")
      .range(1, INT32_MAX);
  command.option("--think", flags.think, "Whether reasoning comes before the call")
      .one_of({"auto", "on", "off"});
}

void add_sampling_options(Command& command, DecodeFlags& flags) {
  command.group("Decoding");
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
  command.group("Tools and guard");
  command
      .option("--min-confidence", flags.min_confidence, "Suppress calls whose confidence is lower")
      .value_name("P")
      .range(0, 1e6);
}

std::optional<GivenTools> given_tools(const std::optional<std::string>& tools,
                                      const std::optional<std::string>& schema) {
  if (tools) {
    const JsonArgument argument = read_json_argument("--tools", *tools);
    return GivenTools{argument.place, tools_in(argument)};
  }
  if (!schema) return std::nullopt;
  const JsonArgument argument = read_json_argument("--schema", *schema);
  const Json json = json_in(argument);
  return GivenTools{argument.place,
                    {{within(argument.place, [&] { return tool_from_schema(json); })}}};
}

std::shared_ptr<Toolbox> make_toolbox(std::optional<GivenTools> given, const OpenedModel& model,
                                      const DecodeFlags& flags) {
  ToolboxOptions options = flags.toolbox_options(model);
  if (!given) {
    given = {model.name, {model.stored_tools()}};
    if (!flags.tool_style && model.archive.tools()) options.style = model.archive.tool_style();
  }
  if (std::ranges::any_of(given->list.tools, &Tool::extracts)) options.calls.most = 1;
  return within(given->place,
                [&] { return std::make_shared<Toolbox>(std::move(given->list), options); });
}

}  // namespace needle::cli
