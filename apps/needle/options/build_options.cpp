#include "options/build_options.h"

#include <algorithm>
#include <filesystem>

#include <malloc.h>

#include "needle/chat/tools/tool_style.h"
#include "needle/grammar/grammar.h"
#include "needle/guard/triggers.h"

namespace needle::cli {
namespace {

bool is_tidy_already(std::span<const Tool> tools, int generation) {
  return std::ranges::equal(tools, chat::show_tools(tools, ToolStyle::tidy, generation), {},
                            &Tool::rendered,
                            [](const chat::ShownTool& shown) { return shown.tool.rendered; });
}

// What the model is shown, with what the triggers and the guard need.
Json stored_form(const Tool& tool, ToolStyle style) {
  const bool keeps_all = style == ToolStyle::vendor && !tool.declared.empty();
  Json stored = Json::parse(keeps_all ? tool.declared : tool.rendered);
  if (!tool.triggers.empty()) stored.set("triggers", tool.triggers);
  if (keeps_all || !tool.is_read_only) return stored;
  stored.set("annotations", Json::Object{{"readOnlyHint", *tool.is_read_only}});
  // Beside "parameters", this style would show the model the annotations too.
  if (style == ToolStyle::vendor)
    for (Json::Member& member : stored.as_object())
      if (member.key == "parameters") member.key = "inputSchema";
  return stored;
}

}  // namespace

std::vector<std::string> store_tools(const ToolList& given, const std::optional<std::string>& style,
                                     int generation, BuildOptions& options) {
  const std::vector<Tool>& tools = given.tools;
  std::vector<std::string> warnings = given.warnings;
  const Grammar grammar = Grammar::for_tools(tools);
  warnings.insert(warnings.end(), grammar.warnings().begin(), grammar.warnings().end());
  const Triggers triggers(tools, warnings);
  options.tool_style = tool_style_named(style.value_or("tidy"));
  // A verbatim list makes a trailer that earlier versions can read.
  if (!style && is_tidy_already(tools, generation)) options.tool_style = ToolStyle::verbatim;

  Json::Array list;
  for (const Tool& tool : tools) list.push_back(stored_form(tool, options.tool_style));
  options.tools = Json(std::move(list)).dump();
  return warnings;
}

std::optional<BitsMap> WidthFlags::map() const {
  try {
    if (bits) return BitsMap::parse(*bits);
    if (bits_map) return within("--bits-map", [&] { return BitsMap::parse(*bits_map); });
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return std::nullopt;
}

std::pair<Option, Option> add_width_options(Command& command, WidthFlags& flags,
                                            const std::string& by_default) {
  const Option bits =
      command.option("--bits", flags.bits, "Bits for each weight; by default, " + by_default)
          .one_of({"1", "1.58", "2", "3", "4"});
  return {bits,
          command
              .option("--bits-map", flags.bits_map,
                      "Bits by the start of a tensor's name, such as default=2,embedding=4,mhc=4")
              .value_name("SPEC")
              .excludes(bits)};
}

void expect_not_input(const std::string& out, std::string_view role,
                      const std::optional<std::string>& input) {
  std::error_code absent;
  if (input && std::filesystem::equivalent(out, *input == "-" ? "/dev/stdin" : *input, absent))
    throw UsageError(
        fmt::format("{} is an input, {}; expected --out to name another file", out, role));
}

void keep_freed_memory() {
#ifdef M_TRIM_THRESHOLD
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
}

}  // namespace needle::cli
