#include "commands/finetune.h"

#include <filesystem>

#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/data/lines.h"
#include "needle/formats/io/file.h"
#include "needle/guard/clock.h"
#include "needle/kernels/thread_team.h"
#include "needle/train/verdict.h"
#include "options/build_options.h"
#include "options/request_options.h"
#include "output/console.h"
#include "output/download_log.h"
#include "system/process.h"

namespace needle::cli {
namespace {

struct FinetuneFlags {
  std::string data;
  ModelOptions model;
  std::optional<std::string> tools;
  std::optional<std::string> out;
  std::optional<std::string> plot;
  WidthFlags widths;
  train::TrainingOptions training;
  std::size_t seed = 0;
  std::optional<std::size_t> threads;
  std::optional<std::size_t> max_len;
  double val_split = 0.1;
  std::optional<std::string> validation;
  std::optional<double> min;
  SettingFlags settings;
  bool resume = false;
  bool json = false;
};

Source open_base(const ModelOptions& options, std::vector<std::string>& warnings) {
  const std::string name = options.model.value_or("");
  Source base = open_source(name, model_bytes(name));
  if (base.archive() && options.checkpoint.tokenizer)
    throw UsageError(fmt::format("{} is an archive; --tokenizer is for checkpoints", base.name()));
  if (is_pulled(base, name) && !use_pulled_checkpoint(base)) {
    try {
      hub::download(published_checkpoint(base.generation()), DownloadLog().events());
    } catch (const Error& error) {
      warnings.push_back(
          fmt::format("the archive itself is tuned, which forgets more, as its checkpoint cannot "
                      "be fetched: {}",
                      error.what()));
    }
    use_pulled_checkpoint(base);
  }
  apply({.tokenizer = options.checkpoint.tokenizer}, name, base);
  return base;
}

// Upstream reads a generation 2 adapter only as a pickle, and generation 3's only as safetensors.
std::string output_path(const FinetuneFlags& flags, const Source& base) {
  const std::string usual = base.generation() == 2 ? ".pkl" : ".safetensors";
  std::string out = flags.out.value_or("adapter" + usual);
  if (!out.ends_with(".cact") && !out.ends_with(".safetensors") && !out.ends_with(".pkl"))
    throw UsageError(
        fmt::format("--out: found '{}'; expected a name that ends in {} for an adapter, or .cact "
                    "for an archive",
                    out, usual));
  if (!out.ends_with(".cact") && !out.ends_with(usual))
    spdlog::warn("upstream reads an adapter for generation {} only as a {} file", base.generation(),
                 usual);
  expect_not_input(
      "--out", out, flags.model,
      {flags.data, flags.validation, flags.tools, base.tokenizer_name(), base.checkpoint_name()});
  check_plot_path(flags.plot, flags.model, {flags.data, flags.validation, flags.tools});
  const AtomicFile trial(out);  // so that a bad folder shows before the training, and not after it
  return out;
}

// Records how the lines show the model its prompts, so that the tuned model is run in the same way.
// Returns the list that is stored: that of --tools, else the one that every line has, else the
// base's.
SharedTools record_training(const FinetuneFlags& flags, const Source& base, const EvalCases& cases,
                            const SharedTools& usual, Trailer& trailer) {
  const EvalCase& first = cases.all().front();
  const auto is_shared = [&](auto member) {
    return std::ranges::all_of(cases.all(),
                               [&](const EvalCase& item) { return item.*member == first.*member; });
  };
  // A date in it was true only when the lines were written.
  if (is_shared(&EvalCase::system) && !first.system.empty() && !date_entry(first.system))
    trailer.settings.set("system", first.system);
  // The model is told the day if its lines told it, whenever a tool took a date.
  std::optional<bool> tells_date;
  for (const EvalCase& item : cases.all())
    if (tells_date != false && std::ranges::any_of(item.tools->tools, takes_date))
      tells_date = date_entry(item.system).has_value();
  if (tells_date) trailer.settings.set("tell_date", *tells_date);

  SharedTools stored = is_shared(&EvalCase::tools) && !flags.tools && !first.tools->tools.empty()
                           ? first.tools
                           : usual;
  const bool is_the_bases = !flags.tools && stored == usual;
  within("the tools", [&] {
    store_in(trailer, flags.settings, is_the_bases ? nullptr : stored.get(), base.generation());
  });
  return stored;
}

// Returns the digest of the file.
std::string read_checked(const std::string& path, EvalCases& cases) {
  const Digest digest = read_cases(path, cases);
  if (const std::optional<std::string> impossible = check_labels(path, cases))
    throw Error(*impossible);
  return to_hex(digest);
}

// Takes the held-out lines out of `training`. `blank` reads a file as the data was read.
std::vector<EvalCase> split(const FinetuneFlags& flags, EvalCases blank,
                            std::vector<EvalCase>& training, TrainingRun& run) {
  if (!flags.validation) {
    std::vector<EvalCase> held_out = train::hold_out(training, flags.val_split, flags.seed);
    if (held_out.empty() && flags.val_split > 0)
      fail(
          "{}: has one request, so none can be held out to check the result; add more, or give "
          "--val-split 0",
          input_name(flags.data));
    if (!held_out.empty()) run.sample = train::sample_of(training, flags.seed);
    return held_out;
  }
  run.trailer.origin.set("validation", read_checked(*flags.validation, blank));
  LineRemarks shared;
  for (const EvalCase& item : train::take_shared(training, blank.all()))
    shared.add(fmt::format("left out, as {} has the same request", input_name(*flags.validation)),
               item.line);
  for (const std::string& warning : shared.warnings())
    run.warnings.push_back(fmt::format("{}: {}", input_name(flags.data), warning));
  return blank.all();
}

// The result will still be offered the stored tools that no line calls, and would forget them
// unseen. So requests for them are made up.
std::vector<EvalCase> requests_for_other_tools(const SharedTools& stored, const std::string& system,
                                               std::span<const EvalCase> cases) {
  constexpr std::size_t kMostLines = 240;
  if (std::ranges::count(cases, stored, &EvalCase::tools) == 0) return {};
  std::vector<Tool> others = stored->tools;
  for (const EvalCase& item : cases)
    for (const Json& call : item.answers)
      std::erase_if(others,
                    [&](const Tool& tool) { return tool.name == call.at("name").as_string(); });
  others.resize(std::min(others.size(), kMostLines));
  EvalCases made_up(stored, system);
  for (const Tool& tool : others)
    made_up.read(data::made_up_lines(tool, std::min<std::size_t>(kMostLines / others.size(), 32)));
  return made_up.all();
}

// Of the requests in `run.known` that the base gets right, a third stay there, and the rest are
// trained on.
train::TrainingData examples_for(const FinetuneFlags& flags, const AdaptedModel& model,
                                 const EvalOptions& scoring, std::span<const EvalCase> training,
                                 std::vector<EvalCase> held_out, TrainingRun& run) {
  const std::size_t threads = flags.threads.value_or(0);
  Engine engine(build_archive(run.base, {.threads = threads, .is_bare = true}).archive,
                {.pass = {threads}});
  const auto teach = [&](const std::string& path, std::span<const EvalCase> cases) {
    return within(input_name(path), [&] {
      return train::teach_answers(engine, train::with_rehearsed_replies(engine, cases, scoring),
                                  scoring,
                                  flags.max_len.value_or(model.archive().geometry().max_seq_len));
    });
  };
  train::TrainingData data{teach(flags.data, training),
                           teach(flags.validation.value_or(flags.data), held_out)};
  data.scored = std::move(held_out);
  std::vector<EvalCase> rehearsed = train::answered_rightly(engine, std::move(run.known), scoring);
  run.known = train::hold_out(rehearsed, 1.0 / 3, flags.seed);
  for (const std::string& warning : data.training.warnings)
    run.warnings.push_back(fmt::format("{}: {}", input_name(flags.data), warning));
  if (data.training.examples.empty())
    fail("{}: no line is left to train on{}", input_name(flags.data),
         run.warnings.empty() ? "" : "; " + run.warnings.back());
  for (train::Example& example : teach(flags.data, rehearsed).examples)
    data.training.examples.push_back(std::move(example));
  return data;
}

Exit finetune(const FinetuneFlags& flags) {
  expect_one_use_of_stdin(flags.model, {flags.data, flags.validation, flags.tools});
  if (flags.min && flags.val_split == 0)
    throw UsageError("--min needs held-out lines, and --val-split is 0");
  const BuildOptions build{.bits = flags.widths.map(), .threads = flags.threads.value_or(0)};
  std::vector<std::string> warnings;
  const Source whole = open_base(flags.model, warnings);
  Source base = whole;
  if (const auto layers = flags.model.checkpoint.layers) base.keep_layers(*layers);
  TrainingRun run{.out = output_path(flags, base),
                  .base = base,
                  .trailer = base.trailer(),
                  .plot = flags.plot,
                  .warnings = std::move(warnings),
                  .min = flags.min.value_or(0),
                  .resumes = flags.resume,
                  .json = flags.json};

  if (base.geometry().layers < whole.geometry().layers && flags.val_split > 0)
    run.uncut = build_archive(whole, {.threads = build.threads, .is_bare = true}).archive;

  Trailer& trailer = run.trailer;
  trailer.update(base.digests());
  trailer.forget_scores();
  trailer.origin.erase("validation");
  trailer.origin.set("tuned_from", base.checkpoint() ? "checkpoint" : "archive");
  std::optional<GivenTools> given = given_tools(flags.tools);
  const SharedTools usual = given ? std::make_shared<const ToolList>(std::move(given->list))
                                  : within(base.name(), [&] { return tools_stored_in(trailer); });
  const api::Settings inherited =
      within(base.name(), [&] { return api::Settings::stored_in(trailer); });
  const EvalCases blank(usual, (flags.settings.has("system") ? flags.settings : inherited).system);
  EvalCases cases = blank;
  trailer.origin.set("data", read_checked(flags.data, cases));
  const SharedTools stored = record_training(flags, base, cases, usual, trailer);
  std::vector<EvalCase> lines = cases.all();
  std::vector<EvalCase> held_out = split(flags, blank, lines, run);

  if (!held_out.empty())
    run.known = requests_for_other_tools(stored, cases.all().front().system, lines);

  const AdaptedModel model(base, build);
  const EvalOptions scoring = scoring_for(trailer, stored, base.generation());
  train::TrainingData data = examples_for(flags, model, scoring, lines, std::move(held_out), run);
  run.warnings.insert(run.warnings.end(), model.warnings().begin(), model.warnings().end());
  run.bits = model.bits();

  train::TrainingOptions training = flags.training;
  training.keeps_earliest = !run.known.empty();
  training.seed = flags.seed;
  training.threads = build.threads;
  keep_freed_memory();
  train::Trainer trainer(model, std::move(data), training, scoring);
  return run_training(trainer, run);
}

void add_training_options(Command& command, FinetuneFlags& flags) {
  train::TrainingOptions& training = flags.training;
  command.group("Training");
  command
      .option("--epochs", training.epochs,
              "Passes over the data. By default, about 500 steps' worth, from 3 to 40")
      .range(1, 10'000);
  command.option("--batch-size", training.batch_size, "Lines in a step").range(1, 65'536);
  command
      .option("--lr", training.learning_rate,
              "The peak learning rate. By default 0.005, and less for a wide model")
      .value_name("RATE")
      .range(1e-12, 1e12);
  command.option("--lora-rank", training.rank, "The rank of each update").range(1, 256);
  command.option("--lora-alpha", training.alpha, "Each update is multiplied by this over the rank")
      .value_name("ALPHA")
      .range(1e-6, 1e6);
  command
      .option("--max-len", flags.max_len,
              "A line with more tokens is left out, with a warning. By default, the model's most")
      .range(2, Geometry::kMaxSeqLen);
  const Option val_split =
      command
          .option(
              "--val-split", flags.val_split,
              "The share of lines held out, to choose the best epoch and compare it with the base")
          .value_name("FRACTION")
          .range(0, 0.99);
  command
      .option("--validation", flags.validation,
              "Lines to hold out, in place of a share of the data")
      .value_name("FILE")
      .excludes(val_split);
  command
      .option("--min", flags.min,
              "Write nothing, and exit with 3, if a smaller fraction of those is correct")
      .value_name("FRACTION")
      .range(0, 1);
  command.option("--seed", flags.seed, "For the first weights, the split and the order");
  command.option("--threads", flags.threads, "By default, one for each fast core")
      .range(1, kernels::ThreadTeam::kMaxThreads);
  command.flag("--resume", flags.resume, "Go on from where the same command was stopped");
}

}  // namespace

void add_finetune(Command& needle) {
  Command command = needle.subcommand(
      "finetune", "Teach a model your tools, with LoRA",
      "needle finetune examples.jsonl --model needle3 --tools tools.json --out tuned.cact\n"
      "needle finetune examples.jsonl --model needle3.safetensors --bits-map "
      "default=2,embedding=4,mhc=4");
  FinetuneFlags& flags = command.runs(finetune);
  command
      .option(
          "data", flags.data,
          R"(JSON Lines of {"query", "answers", "tools"?, "system"?, "reasoning"?}, or of chat "messages"; or CSV)")
      .value_name("FILE")
      .required();
  command
      .option("-m,--model", flags.model.model,
              "The base: a checkpoint or an archive; needle2 or needle3, whose checkpoint is "
              "fetched; or demo")
      .value_name("FILE")
      .required();
  command
      .option("--tokenizer", flags.model.checkpoint.tokenizer,
              "A checkpoint's tokenizer, as for build")
      .value_name("FILE");
  command
      .option("--layers", flags.model.checkpoint.layers,
              "Keep so many of a generation 3 model's layers, and tune those")
      .range(2, Geometry::kMaxGlobalLayers);
  command
      .option("-o,--out", flags.out,
              "An adapter, or with .cact a tuned archive. By default adapter.safetensors, or "
              "adapter.pkl for generation 2")
      .value_name("FILE");
  add_width_options(command, flags.widths, "the base's");
  add_plot_option(command, flags.plot, "the loss and the held-out score after each epoch");
  command.flag("--json", flags.json, "Report as JSON");
  command.group("Tools");
  add_tools_option(
      command, flags.tools,
      "For lines that have none, as a file or JSON text. By default, the archive's own");
  for (const char* name : {"system", "tool_style", "local_times", "max_tools"})
    add_setting(command, flags.settings, name);
  add_training_options(command, flags);
}

}  // namespace needle::cli
