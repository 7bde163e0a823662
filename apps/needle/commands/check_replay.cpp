#include "commands/check_replay.h"

#include <spdlog/spdlog.h>

#include "needle/formats/text/line_reader.h"
#include "output/console.h"
#include "output/guard_report.h"

namespace needle::cli {

// A bad line gets a line too, so that the output stays in step with the input.
Exit replay_lines(const std::string& path, const Replay& replay) {
  std::optional<Exit> exit;
  LineReader reader(path);
  while (const std::optional<Line> line = reader.next()) {
    if (line->is_blank()) continue;
    const std::string place = fmt::format("line {}", line->number);
    try {
      if (line->error) throw Error(*line->error);
      const Json record = Json::parse(line->text, line->number);
      const Json verdict = within(place, [&] { return replay.judge(record); });
      print_line(verdict.dump());
      for (const Json& warning : verdict.at("warnings").as_array())
        spdlog::warn("{}: {}", place, warning.as_string());
      const Json::Array& withheld = verdict.at("withheld").as_array();
      log_verdicts(withheld, verdict.at("corrected").as_array(), place + ": ");
      if (exit.value_or(Exit::done) == Exit::done)
        exit = withheld.empty() ? Exit::done : Exit::answer_is_no;
    } catch (const Error& error) {
      print_line(Json(Json::Object{{"error", error.what()}}).dump());
      spdlog::error("{}: {}", reader.name(), error.what());
      exit = Exit::bad_input;
    }
  }
  if (!exit)
    throw UsageError(fmt::format("{}: is empty; expected a record on each line", reader.name()));
  return *exit;
}

}  // namespace needle::cli
