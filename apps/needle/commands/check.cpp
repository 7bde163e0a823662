// needle check: what the grammar makes of a tool list or a schema, without a model.
#include <algorithm>
#include <functional>
#include <optional>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/api/envelope.h"
#include "needle/formats/text/line_reader.h"
#include "needle/grammar/example_generator.h"
#include "needle/grammar/matcher.h"
#include "needle/grammar/validator.h"
#include "options/request_options.h"
#include "output/console.h"
#include "output/guard_report.h"

namespace needle::cli {
namespace {

struct CheckOptions {
  std::optional<std::string> tools;
  std::optional<std::string> schema;
  std::optional<std::string> candidates;
  std::optional<std::string> replay;
  SettingFlags settings{
      {{.now = WallClock::none()}}};  // the machine's would change verdicts by the day
  std::optional<std::size_t> sample;
  std::optional<std::size_t> seed;
  bool json = false;
};

// A tool list or a schema, compiled.
struct Subject {
  std::string place;
  Grammar grammar;
  std::function<std::optional<Violation>(const Json&)> validate;
  std::vector<std::string> tools;  // those that can be called
  std::vector<std::string> left_out;
  std::vector<std::string> warnings = grammar.warnings();
};

// The report is about the tools as they are written, and under their own names.
Subject load_tools(const std::string& argument, bool local_times) {
  const GivenTools given = *given_tools(argument);
  const auto compile = [&](ToolStyle style) {
    return within(given.place, [&] {
      return std::make_shared<const Toolbox>(
          given.list,
          ToolboxOptions{.style = style, .local_times = local_times, .is_strict = true});
    });
  };
  const std::shared_ptr<const Toolbox> toolbox = compile(ToolStyle::verbatim);
  compile(ToolStyle::tidy);  // so that a list which passes here passes in `generate`
  const auto validate = [toolbox](const Json& calls) {
    return validate_calls(calls, toolbox->everything().tools);
  };
  Subject subject{given.place, toolbox->everything().grammar, validate, {}, toolbox->left_out()};
  subject.warnings.insert(subject.warnings.begin(), toolbox->warnings().begin(),
                          toolbox->warnings().end());
  for (const Tool& tool : toolbox->everything().tools) subject.tools.push_back(tool.name);
  return subject;
}

Subject load_schema(const std::string& argument, bool local_times) {
  const JsonArgument given = read_json_argument("--schema", argument);
  Json schema = json_in(given);
  if (local_times) allow_local_times(schema);
  return {given.place, within(given.place, [&] { return Grammar::for_schema(schema); }),
          std::bind_front(&Validator::validate, Validator(schema))};
}

// With --json the results make one value, so they wait for the last. Otherwise each is a line.
class Results {
 public:
  Results(const Subject& subject, bool json) : subject_(subject), json_(json) {}

  void add(const std::string& text) {
    if (json_)
      kept_.emplace_back(text);
    else
      print_line(text);
  }

  void finish(std::optional<std::string_view> key) {
    if (!json_) return;
    Json::Array unenforced;
    for (const auto& [tool, pointer, keyword] : subject_.grammar.unenforced())
      unenforced.emplace_back(Json::Object{
          {"tool", tool.empty() ? Json() : tool}, {"pointer", pointer}, {"keyword", keyword}});
    Json report = Json::Object{{"tools", subject_.tools},
                               {"unenforced", std::move(unenforced)},
                               {"left_out", subject_.left_out},
                               {"warnings", subject_.warnings}};
    if (key) report.set(*key, std::move(kept_));
    print_line(report.dump());
  }

 private:
  const Subject& subject_;
  bool json_;
  Json::Array kept_;
};

void print_summary(const Subject& subject, bool is_schema) {
  const std::size_t count = subject.tools.size();
  if (!is_schema)
    print_line(printable(fmt::format("{} tool{}{}{}", count, count == 1 ? "" : "s",
                                     count == 0 ? "" : ": ", fmt::join(subject.tools, ", "))));
  for (const std::string& warning : subject.warnings) print_line(printable(warning));
  if (subject.warnings.empty()) print_line("every keyword is enforced while decoding");
}

struct Ruling {
  std::string word;
  std::string reason;
};

Ruling judge(const Subject& subject, const Line& line) {
  if (line.error) return {"reject", *line.error};
  Matcher matcher(subject.grammar);
  if (!matcher.accept(line.text))
    return {"reject",
            fmt::format("the grammar stops at byte {}", matcher.fitting_length(line.text) + 1)};
  if (!matcher.is_complete()) return {"reject", "the text is not finished"};
  try {
    const std::optional<Violation> violation =
        subject.validate(Json::parse(line.text, line.number));
    return violation ? Ruling{"invalid", violation->message} : Ruling{"accept"};
  } catch (const Error& error) {  // more values than the parser takes
    return {"invalid", error.what()};
  }
}

Exit check_candidates(const Subject& subject, const std::string& path, Results& results) {
  Exit exit = Exit::done;
  LineReader reader(path);
  while (const std::optional<Line> line = reader.next()) {
    const Ruling verdict = judge(subject, *line);
    results.add(verdict.word);
    if (verdict.word == "accept") continue;
    spdlog::debug("line {}: {}", line->number, printable(verdict.reason));
    exit = Exit::answer_is_no;
  }
  results.finish("candidates");
  return exit;
}

void print_samples(const Subject& subject, const CheckOptions& options, Results& results) {
  ExampleGenerator examples(subject.grammar, options.seed.value_or(0));
  for (std::size_t i = 0; i < options.sample.value_or(0); ++i)
    results.add(within(subject.place, [&] { return examples.next(); }));
  results.finish("samples");
}

// A bad line gets a line too, so that the output stays in step with the input.
Exit replay_lines(const std::string& path, api::Replay replay) {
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

Exit replay(const std::string& path, const CheckOptions& options) {
  std::optional<GivenTools> given = given_tools(options.tools, options.schema);
  if (!given) return replay_lines(path, {std::nullopt, options.settings});
  return replay_lines(path, within(given->place, [&] {
                        return api::Replay(std::move(given->list), options.settings);
                      }));
}

Exit check(const CheckOptions& options) {
  if ((options.candidates == "-" || options.replay == "-") &&
      (options.tools == "-" || options.schema == "-"))
    throw UsageError("standard input is named twice; it can be read only once");
  if (options.replay) return replay(*options.replay, options);
  if (!options.tools && !options.schema)
    throw UsageError("check needs --tools or --schema, or --replay");
  const Subject subject = options.tools
                              ? load_tools(*options.tools, options.settings.local_times)
                              : load_schema(*options.schema, options.settings.local_times);

  Results results(subject, options.json);
  if (!options.candidates && !options.sample) {
    if (!options.json) print_summary(subject, options.schema.has_value());
    results.finish(std::nullopt);
    return Exit::done;
  }
  if (options.candidates) return check_candidates(subject, *options.candidates, results);
  print_samples(subject, options, results);
  // A sample may break these, so whoever reads one should know.
  for (const std::string& warning : subject.warnings) spdlog::warn("{}", printable(warning));
  return Exit::done;
}

}  // namespace

void add_check(Command& needle) {
  Command command = needle.subcommand(
      "check", "Show what the grammar enforces of a tool list or a schema, and try it",
      "needle check --tools tools.json\n"
      "needle check --schema invoice.json --candidates invoices.jsonl\n"
      "needle check --tools tools.json --sample 5 --seed 1\n"
      "needle check --replay answers.jsonl --guard strict");
  CheckOptions& options = command.runs(check);
  const Option tools =
      add_tools_option(command, options.tools, "A tool list: a file, or JSON text");
  command.option("--schema", options.schema, "Any JSON Schema: a file, or JSON text")
      .value_name("F")
      .excludes(tools);
  const Option candidates =
      command
          .option("--candidates", options.candidates,
                  "Print accept, reject or invalid for each line of compact JSON; -v says why")
          .value_name("F");
  const Option sample =
      command.option("--sample", options.sample, "Print this many random outputs of the grammar")
          .value_name("N")
          .excludes(candidates);
  command.option("--seed", options.seed, "Seed for --sample (default 0)")
      .value_name("S")
      .needs(sample);
  const Option replay =
      command
          .option(
              "--replay", options.replay,
              R"(Put recorded calls through the guard: JSON Lines of {"query", "calls", "tools"?})")
          .value_name("F")
          .excludes(candidates)
          .excludes(sample);
  for (const char* name : {"guard", "now"})
    add_setting(command, options.settings, name).needs(replay);
  add_setting(command, options.settings, "local_times");
  command.flag("--json", options.json, "Print one JSON object");
}

}  // namespace needle::cli
