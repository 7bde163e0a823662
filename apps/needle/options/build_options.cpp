#include "options/build_options.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "needle/formats/io/file.h"
#include "needle/formats/text/line_reader.h"
#include "needle/tools/toolbox.h"

namespace needle::cli {

std::vector<std::string> store_in(Trailer& trailer, const SettingFlags& flags,
                                  const ToolList* tools, int generation) {
  // In the table's order, so that the archive does not depend on that of the flags.
  for (const std::string_view name : api::kStoredSettings)
    if (const Json* value = flags.given.find(name)) trailer.settings.set(name, *value);
  const api::Settings settings = api::Settings::stored_in(trailer);
  const SharedTools restyled =
      tools == nullptr && flags.tool_style ? tools_stored_in(trailer) : nullptr;
  if (restyled) tools = restyled.get();
  if (tools == nullptr) return {};

  trailer.style = settings.tool_style.value_or(ToolStyle::tidy);
  const Toolbox toolbox(*tools,
                        {.style = trailer.style, .generation = generation, .is_strict = true});
  trailer.tools = toolbox.is_empty() ? std::nullopt : std::optional(toolbox.stored_form());
  std::vector<std::string> warnings = toolbox.warnings();
  const std::vector<std::string>& more = toolbox.everything().grammar.warnings();
  warnings.insert(warnings.end(), more.begin(), more.end());
  return warnings;
}

SharedTools tools_stored_in(const Trailer& trailer) {
  if (!trailer.tools) return nullptr;
  return std::make_shared<const ToolList>(
      within("the stored tools", [&text = *trailer.tools] { return read_tool_text(text); }));
}

EvalOptions scoring_for(const Trailer& trailer, const SharedTools& stored, int generation) {
  api::Settings settings = api::Settings::stored_in(trailer);
  settings.decoding.now = WallClock::none();
  return {settings.decoding, [=, style = trailer.style](const ToolList& tools) {
            ToolboxOptions options = settings.toolbox_options(generation);
            if (&tools == stored.get()) options.style = style;
            return options;
          }};
}

Json score_record(std::size_t correct, std::size_t total, std::string_view on) {
  return Json::Object{{"correct", correct}, {"total", total}, {"on", on}};
}

void add_plot_option(Command& command, std::optional<std::string>& path, const std::string& what) {
  command.option("--plot", path, "Draw " + what).value_name("FILE.svg");
}

void check_plot_path(const std::optional<std::string>& path, const ModelOptions& model,
                     std::initializer_list<std::optional<std::string>> others) {
  if (!path) return;
  const auto is_same = [&plot = *path](const std::optional<std::string>& other) {
    return other && is_same_path(*other, plot);
  };
  if (!path->ends_with(".svg") || std::ranges::any_of(others, is_same))
    throw UsageError(
        fmt::format("--plot: found '{}'; expected a name of its own that ends in .svg", *path));
  expect_not_input("--plot", *path, model, others);
  const AtomicFile trial(*path);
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

Digest read_cases(const std::string& path, EvalCases& cases) {
  LineReader reader(path);
  std::string lines;
  while (const std::optional<Line> line = reader.next()) {
    if (line->error) fail("{}: {}", reader.name(), *line->error);
    lines.append(line->text).push_back('\n');
  }
  within(reader.name(), [&] { cases.read(lines); });
  if (cases.all().empty())
    fail(R"({}: has no cases; expected a "query" and its "answers" on each line, or "messages" )"
         "that start with a request and its answer",
         reader.name());
  for (const std::string& warning : cases.warnings())
    spdlog::warn("{}: {}", reader.name(), warning);
  return digest_of(bytes_of(lines));
}

std::optional<std::string> check_labels(const std::string& path, const EvalCases& cases) {
  const LabelCheck check(cases.all());
  for (const std::string& doubt : check.doubts) spdlog::warn("{}: {}", input_name(path), doubt);
  if (check.impossible.empty()) return std::nullopt;
  for (const std::string& each : check.impossible) spdlog::debug("{}: {}", input_name(path), each);
  const std::size_t more = check.impossible.size() - 1;
  return fmt::format("{}: {}{}", input_name(path), check.impossible.front(),
                     more > 0 ? fmt::format("; nor do {} later ones, which -v lists", more) : "");
}

}  // namespace needle::cli
