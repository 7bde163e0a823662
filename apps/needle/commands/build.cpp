#include <chrono>
#include <filesystem>

#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/chat/language_model.h"
#include "needle/export/adapted_model.h"
#include "needle/formats/io/file.h"
#include "needle/kernels/thread_team.h"
#include "options/build_options.h"
#include "options/model_options.h"
#include "options/request_options.h"
#include "output/build_report.h"
#include "output/console.h"

namespace needle::cli {
namespace {

namespace fs = std::filesystem;

struct BuildArguments {
  std::string checkpoint;
  std::optional<std::string> out;
  CheckpointOptions source;
  WidthFlags widths;
  std::size_t group = BuildOptions().group;
  std::optional<std::size_t> kv_window;
  std::optional<std::string> tools;
  SettingFlags settings;
  std::optional<std::size_t> threads;
  std::optional<std::string> calibrate;
  std::optional<std::string> fit;
  double min = 0.98;
  bool dry_run = false;
  bool json = false;
};

// What is wrong whatever the files hold is bad usage.
BuildOptions options_from(const BuildArguments& arguments) {
  BuildOptions options{.group = arguments.group,
                       .kv_window = arguments.kv_window,
                       .threads = arguments.threads.value_or(0)};
  try {
    within("--group-size", [&] { check_group(arguments.group); });
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  options.bits = arguments.widths.map();
  expect_one_use_of_stdin({arguments.checkpoint, arguments.source},
                          {arguments.tools, arguments.calibrate, arguments.fit});
  return options;
}

std::string output_path(const BuildArguments& arguments) {
  if (!arguments.out && arguments.checkpoint == "-")
    throw UsageError("the checkpoint is standard input; expected --out to name the archive");
  if (arguments.out == "-" || arguments.out == "")
    throw UsageError(fmt::format("--out: found '{}'; expected a file's name", *arguments.out));
  return arguments.out.value_or(fs::path(arguments.checkpoint).stem().string() + ".cact");
}

std::vector<std::string> store_given_tools(const BuildArguments& arguments,
                                           const Geometry& geometry, BuildOptions& options) {
  const std::optional<GivenTools> given = given_tools(arguments.tools);
  if (!given) return {};
  return within(given->place, [&] {
    return store_tools(given->list, arguments.settings.tool_style.value_or(ToolStyle::tidy),
                       static_cast<int>(geometry.generation), options);
  });
}

// A tool that is longer than the model's positions can never be offered.
void check_lengths_of_tools(Build& build) {
  const Archive& archive = build.archive;
  if (archive.tools().value_or(kNoStoredTools) == kNoStoredTools || !archive.tokenizer()) return;
  const Tokenizer tokenizer = tokenizer_of(archive);
  const api::WantedTools stored = api::Settings().tools_for(archive, std::nullopt);
  const Toolbox toolbox(stored.list, stored.options);
  const std::vector<std::size_t>& counts = toolbox.token_counts(tokenizer);
  const std::size_t positions = archive.geometry().max_seq_len;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] < positions) continue;
    build.warnings.push_back(
        fmt::format("the tool {:.100} takes {} tokens and the model has {} positions, so it can "
                    "never be offered",
                    toolbox.everything().tools[i].name, counts[i], positions));
    if (std::ranges::min(counts) >= positions) throw Error(build.warnings.back());
  }
}

struct Fit {
  BuildReport report;
  bool is_reached;
};

train::BuildCases cases_in(const std::string& path, bool needs_answers, const Source& source,
                           const BuildArguments& arguments, const BuildOptions& options) {
  EvalCases cases(
      options.tools ? std::make_shared<const ToolList>(read_tool_text(*options.tools)) : nullptr,
      "");
  if (!needs_answers) cases.allow_no_answers();
  read_cases(path, cases);
  const ToolboxOptions toolbox =
      arguments.settings.toolbox_options(static_cast<int>(source.geometry().generation));
  // With no clock, the archive does not depend on the day that it is built.
  return {input_name(path),
          cases.all(),
          {{.now = WallClock::none()}, [toolbox](const ToolList& /*tools*/) { return toolbox; }}};
}

Build build_with_progress(const Source& source, BuildOptions options) {
  ProgressBar bar("Quantising");
  options.progress = [&bar](double fraction) { bar.show(fraction); };
  return build_archive(source, options);
}

Fit convert(const Source& source, const BuildArguments& arguments, const BuildOptions& options) {
  std::optional<train::BuildCases> calibration;
  if (arguments.calibrate) {
    calibration = cases_in(*arguments.calibrate, false, source, arguments, options);
    keep_freed_memory();
  }
  const auto build = [&](const Source& from, const std::optional<BitsMap>& bits) {
    BuildOptions chosen = options;
    chosen.bits = bits;
    if (from.is_tuned_without_date() && !chosen.tools) chosen.tools = kNoStoredTools;
    BuildReport report{.build = build_with_progress(from, chosen),
                       .tokenizer = from.tokenizer_name()};
    if (!calibration) return report;
    ProgressBar bar("Calibrating");
    report.add(train::calibrate_build(from, *calibration, options.threads, report.build,
                                      [&bar](double done) { bar.show(done); }));
    return report;
  };
  if (!arguments.fit) return {build(source, options.bits), true};

  const train::BuildCases data = cases_in(*arguments.fit, true, source, arguments, options);
  std::optional<BuildReport> latest;
  std::optional<Fit> best;
  std::vector<train::Attempt> attempts;
  const auto on_attempt = [&](const train::Attempt& attempt) {
    spdlog::info("{} bits, {} layers: {} of {} correct", attempt.bits, attempt.layers,
                 attempt.correct, data.cases.size());
    if (attempts.emplace_back(attempt).is_best)
      best = {std::move(*latest), attempt.accuracy >= arguments.min};
  };
  train::fit(
      source, !arguments.source.layers, data, arguments.min, options.threads,
      [&](const Source& from, const BitsMap& bits) {
        return (latest = build(from, bits))->build.archive;
      },
      on_attempt);
  best->report.add(attempts, data, arguments.min);
  return std::move(*best);
}

// The base of an adapter may be an archive, as for `needle finetune`.
BuildReport merge_into_archive(const Archive& base, const BuildArguments& arguments,
                               const BuildOptions& options) {
  if (arguments.source.tokenizer || arguments.source.layers || arguments.kv_window ||
      arguments.calibrate || arguments.fit || arguments.group != BuildOptions().group)
    throw UsageError(fmt::format("{} is an archive, which takes only --lora, --tools and a width",
                                 input_name(arguments.checkpoint)));
  const Adapter adapter = Adapter::open(arguments.source.lora.value_or(""));
  BuildOptions chosen = options;
  if (!chosen.bits && !adapter.trained_bits.empty())
    chosen.bits = within(adapter.name + ": the trained width",
                         [&] { return BitsMap::parse(adapter.trained_bits); });
  if (adapter.tuned_without_date && !chosen.tools && !base.tools()) chosen.tools = kNoStoredTools;
  const AdaptedModel model(base, chosen);
  model.merge(adapter);
  return {.build = {model.archive(),
                    {},
                    model.bits().empty() ? "mixed" : model.bits(),
                    "in the archive",
                    model.warnings()},
          .tokenizer = input_name(arguments.checkpoint)};
}

Exit build(const BuildArguments& arguments) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  BuildOptions options = options_from(arguments);
  const std::string out = output_path(arguments);
  const Blob content = map_file(arguments.checkpoint);
  std::optional<Source> source;
  std::optional<Archive> base;
  if (arguments.source.lora && identify(content.bytes) == FileKind::archive)
    base = within(input_name(arguments.checkpoint), [&] { return Archive::parse(content); });
  else
    source = open_source(arguments.checkpoint, content, arguments.source);
  expect_not_input("--out", out, {arguments.checkpoint, arguments.source},
                   {arguments.tools, arguments.calibrate, arguments.fit,
                    source ? std::optional(source->tokenizer_name()) : std::nullopt});
  const std::vector<std::string> tool_warnings =
      store_given_tools(arguments, source ? source->geometry() : base.value().geometry(), options);

  const Clock::time_point start = Clock::now();
  auto [report, is_good] = source ? convert(*source, arguments, options)
                                  : Fit{merge_into_archive(base.value(), arguments, options), true};
  Build& result = report.build;
  result.warnings.insert(result.warnings.end(), tool_warnings.begin(), tool_warnings.end());
  check_lengths_of_tools(result);
  if (result.archive.tools().value_or(kNoStoredTools) == kNoStoredTools)
    result.notes.emplace_back("no tools are stored, so `needle generate` will need --tools");
  report.out = out;
  report.dry_run = arguments.dry_run;
  report.input_bytes = content.bytes.size();
  const Clock::time_point built = Clock::now();
  if (is_good && !report.dry_run) result.save(out);

  if (source) spdlog::info("using the tokenizer {}", source->tokenizer_name());
  spdlog::debug("quantised in {:.0f} ms, wrote in {:.0f} ms", Milliseconds(built - start).count(),
                Milliseconds(Clock::now() - built).count());
  for (const std::string& warning : result.warnings) spdlog::warn("{}", warning);
  print(arguments.json ? report.json().dump() + '\n'
        : is_good      ? report.text()
                       : report.more_text.substr(1));
  if (is_good) return Exit::done;
  spdlog::error("no width reaches an accuracy of {}, so nothing was written", arguments.min);
  return Exit::answer_is_no;
}

}  // namespace

void add_build(Command& needle) {
  Command command = needle.subcommand(
      "build", "Convert a checkpoint to a quantised .cact archive",
      "needle build needle3.safetensors\n"
      "needle build needle2.pkl --lora adapter.pkl --tools tools.json --out tuned.cact");
  BuildArguments& arguments = command.runs(build);
  command
      .option("checkpoint", arguments.checkpoint,
              "Generation 2 or 3, as a pickle, as safetensors or from torch.save. With --lora it "
              "may be an archive")
      .value_name("CKPT")
      .required();
  command
      .option("-o,--out", arguments.out, "The archive; by default, the checkpoint's stem + .cact")
      .value_name("FILE");
  add_checkpoint_options(command, arguments.source);
  const auto [bits, bits_map] =
      add_width_options(command, arguments.widths, "the adapter's, else the config's, else 4");
  command
      .option("--calibrate", arguments.calibrate,
              "Round for less error on requests like these, which are JSON Lines as for eval")
      .value_name("FILE");
  const Option fit =
      command
          .option("--fit", arguments.fit,
                  "Find the smallest widths and depth that reach --min on these cases")
          .value_name("FILE")
          .excludes(bits)
          .excludes(bits_map);
  command.option("--min", arguments.min, "The accuracy that --fit must keep")
      .value_name("FRACTION")
      .range(0, 1)
      .needs(fit);
  command.option("--group-size", arguments.group, "Weights that share a norm: a power of two");
  command
      .option("--kv-window", arguments.kv_window,
              "The attention window to record, in place of the config's; 0 is none")
      .range(0, Geometry::kMaxWindow);
  const Option tools = add_tools_option(command, arguments.tools,
                                        "A tool list to store in the archive: a file, or JSON");
  add_setting(command, arguments.settings, "tool_style").needs(tools);
  command.option("--threads", arguments.threads, "By default, one for each processor")
      .range(1, kernels::ThreadTeam::kMaxThreads);
  command.flag("--dry-run", arguments.dry_run, "Report size and error, and write nothing");
  command.flag("--json", arguments.json, "Report as JSON, with each tensor's error");
}

}  // namespace needle::cli
