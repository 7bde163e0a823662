#include <chrono>
#include <filesystem>
#include <future>

#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/chat/language_model.h"
#include "needle/formats/io/file.h"
#include "needle/kernels/thread_team.h"
#include "options/build_options.h"
#include "options/model_options.h"
#include "options/request_options.h"
#include "output/build_report.h"
#include "output/console.h"
#include "output/tables.h"
#include "system/process.h"

namespace needle::cli {
namespace {

namespace fs = std::filesystem;

struct BuildArguments {
  std::string model;
  std::optional<std::string> out;
  CheckpointOptions source;
  WidthFlags widths;
  std::optional<std::size_t> group;
  std::optional<std::size_t> kv_window;
  std::optional<std::string> tools;
  SettingFlags settings;
  std::optional<std::size_t> threads;
  std::optional<std::string> calibrate;
  std::optional<std::string> fit;
  double min = 0.98;
  std::optional<std::string> plot;
  bool bare = false;
  bool dry_run = false;
  bool json = false;
};

// What is wrong whatever the files hold is bad usage.
BuildOptions options_from(const BuildArguments& arguments) {
  BuildOptions options{.group = arguments.group,
                       .kv_window = arguments.kv_window,
                       .threads = arguments.threads.value_or(0),
                       .is_bare = true};  // the trailer is added last
  if (arguments.bare && (arguments.tools || !arguments.settings.given.as_object().empty()))
    throw UsageError("--bare stores no tools or settings; expected only it, or only those");
  try {
    if (const auto group = arguments.group) within("--group-size", [&] { check_group(*group); });
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  options.bits = arguments.widths.map();
  expect_one_use_of_stdin({arguments.model, arguments.source},
                          {arguments.tools, arguments.calibrate, arguments.fit});
  return options;
}

std::string output_path(const BuildArguments& arguments) {
  if (!arguments.out && arguments.model == "-")
    throw UsageError("the model is standard input; expected --out to name the archive");
  if (arguments.out == "-" || arguments.out == "")
    throw UsageError(fmt::format("--out: found '{}'; expected a file's name", *arguments.out));
  return arguments.out.value_or(fs::path(arguments.model).stem().string() + ".cact");
}

Source source_for(const BuildArguments& arguments, const BuildOptions& options,
                  const Blob& content) {
  Source source = open_source(arguments.model, content);
  const bool rounds_again = options.bits || options.group || arguments.fit || arguments.calibrate;
  if (rounds_again && !arguments.source.lora && is_pulled(source, arguments.model) &&
      !use_pulled_checkpoint(source))
    spdlog::info(
        "rounding the archive again; after `needle pull {}`, the checkpoint is used instead",
        pulled_checkpoint_name(source));
  apply(arguments.source, arguments.model, source);
  if (arguments.bare) source.drop_muted_head();
  return source;
}

// A tool or a system text that is longer than the model's positions can never be shown to it.
void check_stored_lengths(Build& build) {
  const Archive& archive = build.archive;
  const std::string system = api::Settings::stored_in(archive.trailer()).system;
  if ((!archive.tools() && system.empty()) || !archive.tokenizer()) return;
  const Tokenizer tokenizer = tokenizer_of(archive);
  const std::size_t positions = archive.geometry().max_seq_len;
  std::vector<TokenId> ids;
  tokenizer.encode(system, ids);
  check_range("the number of tokens in the system text", ids.size(), 0, positions - 1);

  const api::WantedTools stored = api::Settings().tools_for(archive, std::nullopt);
  const Toolbox toolbox(stored.list, stored.options);
  const std::vector<std::size_t>& counts = toolbox.token_counts(tokenizer);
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
  // With --fit. Their sizes lack the trailer.
  std::vector<train::Attempt> attempts;
  std::optional<train::BuildCases> cases;
};

// `key` is the origin's, for the digest of the file.
train::BuildCases cases_in(const std::string& path, bool needs_answers, const Source& source,
                           Trailer& trailer, std::string_view key) {
  const SharedTools tools = tools_stored_in(trailer);
  EvalCases cases(tools, api::Settings::stored_in(trailer).system);
  if (!needs_answers) cases.allow_no_answers();
  trailer.origin.set(key, to_hex(read_cases(path, cases)));
  return {input_name(path), cases.all(), scoring_for(trailer, tools, source.generation())};
}

Build build_with_progress(const Source& source, BuildOptions options) {
  ProgressBar bar("Quantising");
  options.progress = [&bar](double fraction) { bar.show(fraction); };
  return build_archive(source, options);
}

// Adds the data and any score to the trailer's origin.
Fit convert(const Source& source, const BuildArguments& arguments, const BuildOptions& options,
            Trailer& trailer) {
  std::optional<train::BuildCases> calibration;
  if (arguments.calibrate) {
    calibration = cases_in(*arguments.calibrate, false, source, trailer, "calibration");
    keep_freed_memory();
  }
  const auto build = [&](const Source& from, const std::optional<BitsMap>& bits) {
    BuildOptions chosen = options;
    chosen.bits = bits;
    BuildReport report{.build = build_with_progress(from, chosen),
                       .tokenizer = from.tokenizer_name()};
    if (!calibration) return report;
    ProgressBar bar("Calibrating");
    report.add(train::calibrate_build(from, *calibration, options.threads, report.build,
                                      [&bar](double done) { bar.show(done); }));
    return report;
  };
  if (!arguments.fit) return {build(source, options.bits), true};

  const train::BuildCases data = cases_in(*arguments.fit, true, source, trailer, "fit");
  std::optional<BuildReport> latest;
  Trailer of_latest;
  std::optional<Fit> best;
  std::vector<train::Attempt> attempts;
  const auto on_attempt = [&](const train::Attempt& attempt) {
    spdlog::info("{} bits, {} layers: {} of {} correct", attempt.bits, attempt.layers,
                 attempt.correct, rows_of(data.cases).size());
    if (!attempts.emplace_back(attempt).is_best) return;
    best = {std::move(*latest), attempt.accuracy >= arguments.min};
    if (const Json* ladder = of_latest.origin.find("ladder_order"))
      trailer.origin.set("ladder_order", *ladder);
    trailer.origin.set("score", score_record(attempt.correct, rows_of(data.cases).size(), "fit"));
  };
  train::fit(
      source, !arguments.source.layers, data, arguments.min, options.threads,
      [&](const Source& from, const BitsMap& bits) {
        of_latest = from.trailer();
        return (latest = build(from, bits))->build.archive;
      },
      on_attempt);
  best->attempts = std::move(attempts);
  best->cases = data;
  return std::move(*best);
}

// A score is true only of the weights and settings that earned it.
bool keeps_score(const Source& source, const Archive& built, const Trailer& trailer) {
  const std::optional<Archive>& base = source.archive();
  return base && std::ranges::equal(base->body(), built.body()) &&
         base->trailer().tools == trailer.tools &&
         base->trailer().settings.dump() == trailer.settings.dump();
}

// Records the archive whose rounded weights were rounded again.
void note_second_rounding(const Source& source, Build& build, Trailer& trailer) {
  const std::optional<Archive>& base = source.archive();
  if (!base || source.checkpoint()) return;
  bool is_changed = false;
  bool is_wider = false;
  const std::vector<Tensor> before = source.tensors();
  for (std::size_t i = 0; i < before.size(); ++i) {
    const Tensor& tensor = build.archive.tensors()[i];
    if (tensor.dtype != Dtype::cq || (source.adapter() && is_adapted(tensor))) continue;
    is_changed = is_changed || !source.has_packed(tensor);
    is_wider = is_wider || nominal_bits(tensor) > nominal_bits(before[i]);
  }
  if (is_changed) trailer.origin.set("archive", to_hex(base->digest()));
  if (is_wider)
    build.warnings.emplace_back(
        "more bits make this archive larger and no more exact; build from the checkpoint");
}

void warn_of_what_bare_loses(const Trailer& trailer, Build& build) {
  std::vector<std::string> lost;
  if (trailer.tools) lost.emplace_back("tools");
  for (const auto& [name, value] : trailer.settings.as_object())
    if (name != "tell_date" || trailer.tools) lost.push_back(name);
  if (!lost.empty())
    build.warnings.push_back("--bare leaves out what the model should be run with: " +
                             format_list(lost));
}

Exit build(const BuildArguments& arguments) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const BuildOptions options = options_from(arguments);
  const std::string out = output_path(arguments);
  const Blob content = model_bytes(arguments.model);
  const Source source = source_for(arguments, options, content);
  const ModelOptions model{arguments.model, arguments.source};
  if (!arguments.dry_run)
    expect_not_input("--out", out, model,
                     {arguments.tools, arguments.calibrate, arguments.fit, source.tokenizer_name(),
                      source.checkpoint_name()});
  check_plot_path(arguments.plot, model,
                  {arguments.tools, arguments.calibrate, arguments.fit, out});

  Trailer trailer = source.trailer();
  const std::optional<GivenTools> given = given_tools(arguments.tools);
  const std::vector<std::string> tool_warnings = within(given ? given->place : source.name(), [&] {
    return store_in(trailer, arguments.settings, given ? &given->list : nullptr,
                    source.generation());
  });

  const Clock::time_point start = Clock::now();
  std::future<Trailer> digests =
      std::async([&] { return arguments.bare ? Trailer() : source.digests(); });
  auto [report, is_good, attempts, cases] = convert(source, arguments, options, trailer);
  Build& result = report.build;
  result.warnings.insert(result.warnings.end(), tool_warnings.begin(), tool_warnings.end());
  trailer.update(digests.get());
  if (result.archive.tensors().size() == source.tensors().size())
    note_second_rounding(source, result, trailer);
  if (!arguments.fit && !keeps_score(source, result.archive, trailer))
    trailer.origin.erase("score");
  if (arguments.bare)
    warn_of_what_bare_loses(trailer, result);
  else
    result.seal(trailer);
  check_stored_lengths(result);
  for (train::Attempt& attempt : attempts)
    attempt.bytes += result.archive.bytes().size() - result.archive.body().size();
  if (cases) report.add(attempts, *cases, arguments.min);
  if (!result.archive.tools())
    result.notes.emplace_back("no tools are stored, so `needle generate` will need --tools");
  report.out = out;
  report.dry_run = arguments.dry_run;
  report.input_bytes = content.bytes.size();
  const Clock::time_point built = Clock::now();
  if (is_good && !report.dry_run) result.save(out);
  if (arguments.plot) report.plot().save(*arguments.plot);

  if (source.tokenizer_name() != source.name())
    spdlog::info("using the tokenizer {}", source.tokenizer_name());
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
      "build", "Make a quantised .cact archive from a checkpoint, or from another archive",
      "needle build needle3.safetensors\n"
      "needle build needle3 --tools tools.json --layers 8 --out small.cact\n"
      "needle build needle2.pkl --lora adapter.pkl --tools tools.json --out tuned.cact");
  BuildArguments& arguments = command.runs(build);
  command
      .option(
          "model", arguments.model,
          "A checkpoint, as a pickle, as safetensors or from torch.save; an archive; needle2 or "
          "needle3, as pulled; or demo")
      .value_name("MODEL")
      .required();
  command.option("-o,--out", arguments.out, "The archive; by default, the model's stem + .cact")
      .value_name("FILE");
  add_checkpoint_options(command, arguments.source);
  const auto [bits, bits_map] =
      add_width_options(command, arguments.widths, "the adapter's, else the model's, else 4");
  command
      .option("--calibrate", arguments.calibrate,
              "Round for less error on requests like these, which are plain lines, or as for eval")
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
  command.option(
      "--group-size", arguments.group,
      "Weights that share a norm: a power of two. By default an archive's own, else 128");
  command
      .option("--kv-window", arguments.kv_window,
              "The attention window to record, in place of the model's; 0 is none")
      .range(0, Geometry::kMaxWindow);
  command.option("--threads", arguments.threads, "By default, one for each processor")
      .range(1, kernels::ThreadTeam::kMaxThreads);
  command.flag("--dry-run", arguments.dry_run, "Report size and error, and write no archive");
  add_plot_option(command, arguments.plot, "the size and the error, and what --fit tried");
  command.flag("--json", arguments.json, "Report as JSON, with each tensor's error");
  command.group("Stored in the archive, as its defaults");
  add_tools_option(command, arguments.tools, "A tool list, as a file or JSON text");
  for (const std::string_view name : api::kStoredSettings)
    add_setting(command, arguments.settings, name);
  command.flag("--bare", arguments.bare,
               "Store nothing, not even a digest: upstream's exact bytes");
}

}  // namespace needle::cli
