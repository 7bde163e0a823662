#include "commands/finetune.h"

#include <filesystem>

#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/formats/io/file.h"
#include "needle/formats/io/identify.h"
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
  std::string system;
  std::optional<std::string> out;
  WidthFlags widths;
  train::TrainingOptions training;
  std::size_t seed = 0;
  std::optional<std::size_t> threads;
  std::size_t max_len = 1024;
  SettingFlags settings;
  bool resume = false;
  bool json = false;
};

// A checkpoint, or an archive.
struct Base {
  std::string name;
  std::optional<Source> source;
  std::optional<Archive> archive;

  int generation() const {
    return static_cast<int>(source ? source->geometry().generation
                                   : archive.value().geometry().generation);
  }
  std::optional<std::string_view> stored_tools() const {
    return archive ? archive->tools() : std::nullopt;
  }
};

Base open_base(const ModelOptions& options) {
  const std::string name = options.model.value_or("");
  Base base{input_name(name)};
  const Blob content = model_bytes(name);
  if (identify(content.bytes) != FileKind::archive)
    base.source = open_source(name, content, options.checkpoint);
  else if (options.checkpoint.tokenizer)
    throw UsageError(fmt::format("{} is an archive; --tokenizer is for checkpoints", base.name));
  else
    base.archive = within(base.name, [&] { return Archive::parse(content); });
  return base;
}

// Upstream reads a generation 2 adapter only as a pickle, and generation 3's only as safetensors.
std::string output_path(const FinetuneFlags& flags, const Base& base) {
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
  expect_not_input("--out", out, flags.model,
                   {flags.data, flags.tools,
                    base.source ? std::optional(base.source->tokenizer_name()) : std::nullopt});
  const AtomicFile trial(out);  // so that a bad folder shows before the training, and not after it
  return out;
}

Exit finetune(const FinetuneFlags& flags) {
  expect_one_use_of_stdin(flags.model, {flags.data, flags.tools});
  BuildOptions build{.bits = flags.widths.map(), .threads = flags.threads.value_or(0)};
  const Base base = open_base(flags.model);
  const std::string out = output_path(flags, base);

  SharedTools usual;
  if (std::optional<GivenTools> given = given_tools(flags.tools))
    usual = std::make_shared<const ToolList>(std::move(given->list));
  else if (const auto stored = base.stored_tools())
    usual = std::make_shared<const ToolList>(
        within(base.name + ": its stored tools", [&] { return read_tool_text(*stored); }));
  EvalCases cases(usual, flags.system);
  read_cases(flags.data, cases);

  // The tuned archive stores the tools of --tools, else those that every line has, else the base's.
  // As in eval, the base's own are shown in the style that it records.
  const SharedTools& first = cases.all().front().tools;
  const bool has_one_list =
      std::ranges::all_of(cases.all(), [&](const EvalCase& item) { return item.tools == first; });
  const SharedTools to_store = has_one_list && !flags.tools ? first : usual;
  const bool are_the_bases = !flags.tools && usual && to_store == usual;
  const ToolStyle stored_style = flags.settings.tool_style.value_or(
      are_the_bases ? base.archive.value().tool_style() : ToolStyle::tidy);
  if (to_store && !to_store->tools.empty())
    within("the tools",
           [&] { return store_tools(*to_store, stored_style, base.generation(), build); });
  else if (!base.stored_tools() && train::offers_dates(cases.all()))
    build.tools = kNoStoredTools;

  const AdaptedModel model =
      base.source ? AdaptedModel(*base.source, build) : AdaptedModel(base.archive.value(), build);
  const auto toolbox_options = [&](const ToolList& tools) {
    ToolboxOptions options = flags.settings.toolbox_options(base.generation());
    if (&tools == to_store.get()) options.style = stored_style;
    return options;
  };
  // The answers were not written today, so only a line's own system text can give their date.
  const EvalOptions scoring{{.now = WallClock::none()}, toolbox_options};
  train::Dataset data = [&] {
    Engine engine(base.archive.value_or(model.archive()), {.pass = {build.threads}});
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
  return run_training(trainer, {out, base.name, model.bits(), warnings, flags.resume, flags.json});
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
  command.flag("--json", flags.json, "Report as JSON");
  command.group("Tools");
  add_tools_option(
      command, flags.tools,
      "For lines that have none, as a file or JSON text. By default, the archive's own");
  command.option("--system", flags.system, "For lines that have none").value_name("TEXT");
  for (const char* name : {"tool_style", "local_times", "max_tools"})
    add_setting(command, flags.settings, name);
  add_training_options(command, flags);
}

}  // namespace needle::cli
