#include "options/build_options.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include "needle/formats/text/json_stream.h"
#include "needle/formats/text/line_reader.h"
#include "needle/tools/toolbox.h"

namespace needle::cli {

std::vector<std::string> store_tools(const ToolList& given, ToolStyle style, int generation,
                                     BuildOptions& options) {
  const Toolbox toolbox(given, {.style = style, .generation = generation, .is_strict = true});
  options.tools = toolbox.stored_form();
  options.tool_style = style;
  std::vector<std::string> warnings = toolbox.warnings();
  const std::vector<std::string>& more = toolbox.everything().grammar.warnings();
  warnings.insert(warnings.end(), more.begin(), more.end());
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

void read_cases(const std::string& path, EvalCases& cases) {
  LineReader reader(path);
  JsonStream stream(JsonStream::Arrays::split,
                    [&](const Json& value, std::size_t line) { cases.add(value, line); });
  while (const std::optional<Line> line = reader.next()) {
    if (line->error) fail("{}: {}", reader.name(), *line->error);
    within(reader.name(), [&] { stream.add_line(line->text); });
  }
  within(reader.name(), [&] { stream.finish(); });
  if (cases.all().empty())
    fail(R"({}: has no cases; expected a "query" and its "answers" on each line, or "messages" )"
         "that are one request and its answer",
         reader.name());
  if (!cases.skipped().empty())
    spdlog::warn(
        "{}: skipped {} from line {} on, whose messages are not one request and its answer",
        reader.name(), cases.skipped().size(), cases.skipped().front());
}

void keep_freed_memory() {
#ifdef M_TRIM_THRESHOLD
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
}

}  // namespace needle::cli
