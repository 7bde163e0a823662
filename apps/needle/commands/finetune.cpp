#include "commands/finetune.h"

#include <filesystem>

#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/formats/io/file.h"
#include "needle/guard/clock.h"
#include "needle/kernels/thread_team.h"
#include "options/build_options.h"
#include "options/request_options.h"
#include "output/console.h"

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
  std::size_t max_len = 1024;
  SettingFlags settings;
  bool resume = false;
  bool json = false;
};

int generation_of(const Source& base) { return static_cast<int>(base.geometry().generation); }

Source open_base(const ModelOptions& options) {
  const std::string name = options.model.value_or("");
  Source base = open_source(name, model_bytes(name));
  if (base.archive() && options.checkpoint.tokenizer)
    throw UsageError(fmt::format("{} is an archive; --tokenizer is for checkpoints", base.name()));
  apply(options.checkpoint, name, base);
  return base;
}

// Upstream reads a generation 2 adapter only as a pickle, and generation 3's only as safetensors.
std::string output_path(const FinetuneFlags& flags, const Source& base) {
  const std::string usual = generation_of(base) == 2 ? ".pkl" : ".safetensors";
  std::string out = flags.out.value_or("adapter" + usual);
  if (!out.ends_with(".cact") && !out.ends_with(".safetensors") && !out.ends_with(".pkl"))
    throw UsageError(
        fmt::format("--out: found '{}'; expected a name that ends in {} for an adapter, or .cact "
                    "for an archive",
                    out, usual));
  if (!out.ends_with(".cact") && !out.ends_with(usual))
    spdlog::warn("upstream reads an adapter for generation {} only as a {} file",
                 generation_of(base), usual);
  expect_not_input("--out", out, flags.model, {flags.data, flags.tools, base.tokenizer_name()});
  check_plot_path(flags.plot, flags.model, {flags.data, flags.tools});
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
  if (train::offers_dates(cases.all())) trailer.settings.set("tell_date", false);

  SharedTools stored = is_shared(&EvalCase::tools) && !flags.tools && !first.tools->tools.empty()
                           ? first.tools
                           : usual;
  const bool is_the_bases = !flags.tools && stored == usual;
  within("the tools", [&] {
    store_in(trailer, flags.settings, is_the_bases ? nullptr : stored.get(), generation_of(base));
  });
  return stored;
}

Exit finetune(const FinetuneFlags& flags) {
  expect_one_use_of_stdin(flags.model, {flags.data, flags.tools});
  const BuildOptions build{.bits = flags.widths.map(), .threads = flags.threads.value_or(0)};
  const Source base = open_base(flags.model);
  const std::string out = output_path(flags, base);

  Trailer trailer = base.trailer();
  trailer.update(base.digests());
  trailer.forget_scores();
  std::optional<GivenTools> given = given_tools(flags.tools);
  const SharedTools usual = given ? std::make_shared<const ToolList>(std::move(given->list))
                                  : within(base.name(), [&] { return tools_stored_in(trailer); });
  const api::Settings inherited =
      within(base.name(), [&] { return api::Settings::stored_in(trailer); });
  EvalCases cases(usual, (flags.settings.has("system") ? flags.settings : inherited).system);
  trailer.origin.set("data", to_hex(read_cases(flags.data, cases)));
  const SharedTools stored = record_training(flags, base, cases, usual, trailer);

  const AdaptedModel model(base, build);
  const EvalOptions scoring = scoring_for(trailer, stored, generation_of(base));
  train::Dataset data = [&] {
    Engine engine(base.archive().value_or(model.archive()), {.pass = {build.threads}});
    return within(input_name(flags.data), [&] {
      return train::teach_answers(engine, cases.all(), scoring, flags.max_len);
    });
  }();
  if (data.examples.empty())
    fail("{}: no line is left to train on; {}", input_name(flags.data), data.warnings.back());
  std::vector<std::string> warnings = model.warnings();
  for (const std::string& warning : data.warnings)
    warnings.push_back(fmt::format("{}: {}", input_name(flags.data), warning));

  train::TrainingOptions training = flags.training;
  training.seed = flags.seed;
  training.threads = build.threads;
  keep_freed_memory();
  train::Trainer trainer(model, std::move(data), training, scoring);
  return run_training(trainer, {out, base.name(), model.bits(), trailer, flags.plot, warnings,
                                flags.resume, flags.json});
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
  command.option("--max-len", flags.max_len, "A line with more tokens is left out, with a warning")
      .range(2, Geometry::kMaxSeqLen);
  command
      .option("--val-split", training.held_out_share,
              "The share of lines held out, to choose the best epoch")
      .value_name("FRACTION")
      .range(0, 0.99);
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
          R"(JSON Lines of {"query", "answers", "tools"?, "system"?, "reasoning"?}, or of chat "messages")")
      .value_name("FILE")
      .required();
  command
      .option("-m,--model", flags.model.model,
              "The base: a checkpoint or an archive; needle2 or needle3, as pulled; or demo")
      .value_name("FILE")
      .required();
  command
      .option("--tokenizer", flags.model.checkpoint.tokenizer,
              "A checkpoint's tokenizer, as for build")
      .value_name("FILE");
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
