#include "input/cases.h"

#include <spdlog/spdlog.h>

#include "needle/formats/text/json_stream.h"
#include "needle/formats/text/line_reader.h"

namespace needle::cli {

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

}  // namespace needle::cli
