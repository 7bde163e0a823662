#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/eval/divergence.h"
#include "needle/formats/io/file.h"
#include "options/build_options.h"
#include "options/engine_options.h"
#include "options/request_options.h"
#include "output/console.h"
#include "output/eval_report.h"

namespace needle::cli {
namespace {

constexpr std::size_t kMostRemarksShown = 20;

struct EvalFlags {
  std::string cases;
  ModelOptions model;
  std::optional<std::string> against;
  std::optional<std::string> tools;
  std::optional<std::string> plot;
  std::optional<double> min;
  bool json = false;
  SettingFlags settings;
  EngineFlags engine;
};

// Those of --tools, else the first that a model stores. Both models are offered the same.
std::shared_ptr<const Toolbox> usual_toolbox(const EvalFlags& flags, const SettingFlags& settings,
                                             std::span<const OpenedModel> models) {
  if (flags.tools) return make_toolbox(given_tools(flags.tools), models.front(), settings);
  for (const OpenedModel& model : models)
    if (model.archive.tools()) return make_toolbox(std::nullopt, model, settings);
  return nullptr;
}

void warn_of_unknown_tools(const OpenedModel& model, const EvalCases& cases) {
  for (const EvalCase& item : cases.all())
    if (const std::optional<std::string> warning = model.warning_about(item.tools->tools))
      return spdlog::warn("{}", *warning);
}

void log_remarks(std::span<const Evaluation::Remark> remarks) {
  for (std::size_t i = 0; i < remarks.size(); ++i)
    spdlog::log(i < kMostRemarksShown ? spdlog::level::warn : spdlog::level::debug, "line {}{}: {}",
                remarks[i].first_line,
                remarks[i].count > 1 ? fmt::format(" and {} more", remarks[i].count - 1) : "",
                remarks[i].text);
  if (remarks.size() > kMostRemarksShown && !spdlog::should_log(spdlog::level::debug))
    spdlog::warn("and {} other warnings, which -v shows", remarks.size() - kMostRemarksShown);
}

Evaluation run_cases(const EvalFlags& flags, const SettingFlags& settings,
                     const EngineOptions& engine_options, std::span<const OpenedModel> models,
                     const EvalCases& cases, const Toolbox* usual) {
  const std::unique_ptr<Engine> engine = start_engine(models.front(), engine_options);
  const std::unique_ptr<Engine> against =
      flags.against ? start_engine(models.back(), engine_options) : nullptr;
  if (against && !share_tokens(engine->model(), against->model()))
    spdlog::warn("there is no KL, as {} and {} have different tokens", models.front().name,
                 models.back().name);
  const auto options_for = [&](const SettingFlags& chosen, const OpenedModel& model) {
    return EvalOptions{chosen.options(), [&](const ToolList& tools) {
                         ToolboxOptions options = chosen.toolbox_options(
                             static_cast<int>(model.archive.geometry().generation));
                         if (usual == nullptr || &tools != &usual->list()) return options;
                         options.calls = usual->options().calls;
                         if (!chosen.tool_style && !flags.tools)
                           options.style = model.archive.tools() ? model.archive.trailer().style
                                                                 : usual->options().style;
                         return options;
                       }};
  };
  EvalOptions options = options_for(settings, models.front());
  options.tries_a_result = true;
  ProgressBar bar("answering");
  options.on_progress = [&](double fraction) { bar.show(fraction); };
  return within(input_name(flags.cases), [&] {
    if (!against) return evaluate(*engine, nullptr, cases.all(), options);
    const SettingFlags theirs = flags.settings.over(models.back());
    const EvalOptions their_options = options_for(theirs, models.back());
    const Rival rival{*against, their_options, theirs.system};
    return evaluate(*engine, &rival, cases.all(), options);
  });
}

Exit eval(const EvalFlags& flags) {
  expect_one_use_of_stdin(flags.model, {flags.cases, flags.against, flags.tools});
  const EngineOptions engine_options = flags.engine.options();
  if (flags.min > 1) spdlog::warn("--min is a fraction, so no score reaches {}", *flags.min);
  std::vector<std::string> names{model_name(flags.model, flags.tools.has_value())};
  if (flags.against) names.push_back(*flags.against);
  const std::vector<OpenedModel> models = open_models(names, flags.model.checkpoint);
  check_plot_path(flags.plot, flags.model, {flags.cases, flags.against, flags.tools});

  const SettingFlags settings = flags.settings.over(models.front());
  const std::shared_ptr<const Toolbox> usual = usual_toolbox(flags, settings, models);
  EvalCases cases(usual ? SharedTools(usual, &usual->list()) : nullptr, settings.system);
  read_cases(flags.cases, cases);
  if (const auto impossible = check_labels(flags.cases, cases)) spdlog::warn("{}", *impossible);
  warn_of_unknown_tools(models.front(), cases);
  const Evaluation evaluation =
      run_cases(flags, settings, engine_options, models, cases, usual.get());
  log_remarks(evaluation.remarks);

  if (flags.plot) eval_plot(cases, evaluation).save(*flags.plot);
  const Json report = eval_report(cases, evaluation);
  print(flags.json ? report.dump() + '\n'
                   : eval_report_text(report, models.front().name, models.back().name));
  const double accuracy = report.at("correct").as_double() /
                          (report.at("cases").as_double() + report.at("skipped").as_double());
  if (accuracy >= flags.min.value_or(0)) return Exit::done;
  spdlog::error("the accuracy is {:.4g}{}, and --min is {}", accuracy,
                cases.skipped() > 0 ? " with the skipped lines" : "", flags.min.value_or(0));
  return Exit::answer_is_no;
}

}  // namespace

void add_eval(Command& needle) {
  Command command = needle.subcommand(
      "eval", "Count right answers, and compare two models",
      "needle eval cases.jsonl --model tuned.cact --min 0.9\n"
      "needle eval cases.jsonl --model tuned.cact --against base.safetensors --lora "
      "adapter.safetensors");
  EvalFlags& flags = command.runs(eval);
  command
      .option(
          "cases", flags.cases,
          R"(JSON Lines of {"query", "tools"?, "system"?, "answers"} or of chat "messages"; or CSV)")
      .value_name("FILE")
      .required();
  add_model_options(command, flags.model);
  command
      .option("--against", flags.against,
              "Another model: list the answers that differ, and the mean KL. --tokenizer, --lora "
              "and --layers apply to whichever of the two is a checkpoint, or else to --model")
      .value_name("FILE");
  add_tools_option(
      command, flags.tools,
      "For lines that have none, as a file or JSON text. By default, the archive's own");
  command.option("--min", flags.min, "Exit with 3 if a smaller fraction is correct")
      .value_name("0.9")
      .range(0, 1e6);
  add_plot_option(command, flags.plot, "which tool was taken for which");
  command.flag("--json", flags.json, "Print JSON");
  add_settings(command, flags.settings, {"explain", "temperature", "top_k", "top_p", "seed"});
  add_prefix_cache_option(command, flags.engine);
  add_engine_options(command, flags.engine);
}

}  // namespace needle::cli
