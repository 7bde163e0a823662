#include "needle/export/build.h"

#include <chrono>
#include <filesystem>

#include <spdlog/spdlog.h>

#include "commands/subcommands.h"
#include "needle/chat/tools/tool_style.h"
#include "needle/formats/io/file.h"
#include "needle/grammar/grammar.h"
#include "needle/guard/triggers.h"
#include "needle/kernels/thread_team.h"
#include "options/checkpoint_options.h"
#include "options/model_options.h"
#include "options/request_options.h"
#include "options/tool_options.h"
#include "output/console.h"
#include "output/tables.h"

namespace needle::cli {
namespace {

namespace fs = std::filesystem;

struct BuildArguments {
  std::string checkpoint;
  std::optional<std::string> out;
  CheckpointOptions source;
  std::optional<std::string> bits;
  std::optional<std::string> bits_map;
  std::size_t group = BuildOptions().group;
  std::optional<std::size_t> kv_window;
  std::optional<std::string> tools;
  std::optional<std::string> tool_style;
  std::optional<std::size_t> threads;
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
    if (arguments.bits) options.bits = BitsMap::parse(*arguments.bits);
    if (arguments.bits_map)
      options.bits = within("--bits-map", [&] { return BitsMap::parse(*arguments.bits_map); });
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  expect_one_use_of_stdin({arguments.checkpoint, arguments.source}, {arguments.tools});
  return options;
}

std::string output_path(const BuildArguments& arguments) {
  if (!arguments.out && arguments.checkpoint == "-")
    throw UsageError("the checkpoint is standard input; expected --out to name the archive");
  if (arguments.out == "-" || arguments.out == "")
    throw UsageError(fmt::format("--out: found '{}'; expected a file's name", *arguments.out));
  return arguments.out.value_or(fs::path(arguments.checkpoint).stem().string() + ".cact");
}

void check_not_an_input(const std::string& out, const BuildArguments& arguments,
                        const Source& source) {
  const auto check = [&](std::string_view role, const std::optional<std::string>& input) {
    std::error_code absent;
    if (input && fs::equivalent(out, *input == "-" ? "/dev/stdin" : *input, absent))
      throw UsageError(
          fmt::format("{} is an input, {}; expected --out to name another file", out, role));
  };
  check("the checkpoint", arguments.checkpoint);
  check("the tokenizer", arguments.source.tokenizer.value_or(source.tokenizer_name()));
  check("the adapter", arguments.source.lora);
  check("the tool list", arguments.tools);
}

bool is_tidy_already(std::span<const Tool> tools, int generation) {
  return std::ranges::equal(tools, chat::show_tools(tools, ToolStyle::tidy, generation), {},
                            &Tool::rendered,
                            [](const chat::ShownTool& shown) { return shown.tool.rendered; });
}

// A list that could never be used is refused now. Returns the warnings.
std::vector<std::string> store_tools(const JsonArgument& argument,
                                     const std::optional<std::string>& style, int generation,
                                     BuildOptions& options) {
  const ToolList given = readable_tools_in(argument);
  const std::vector<Tool>& tools = given.tools;
  std::vector<std::string> warnings = given.warnings;
  within(argument.place, [&] {
    const Grammar grammar = Grammar::for_tools(tools);
    warnings.insert(warnings.end(), grammar.warnings().begin(), grammar.warnings().end());
    return Triggers(tools, warnings);
  });
  options.tool_style = tool_style_named(style.value_or("tidy"));
  // A verbatim list makes a trailer that earlier versions can read.
  if (!style && is_tidy_already(tools, generation)) options.tool_style = ToolStyle::verbatim;

  Json::Array list;
  for (const Tool& tool : tools) {
    const bool keeps_all = options.tool_style == ToolStyle::vendor && !tool.declared.empty();
    list.push_back(Json::parse(keeps_all ? tool.declared : tool.rendered));
    if (!tool.triggers.empty()) list.back().set("triggers", tool.triggers);
  }
  options.tools = Json(std::move(list)).dump();
  return warnings;
}

Json report_as_json(const Build& build, const Source& source, const std::string& out,
                    bool dry_run) {
  const Archive& archive = build.archive;
  Json::Array tensors;
  for (std::size_t i = 0; i < archive.tensors().size(); ++i) {
    const Tensor& tensor = archive.tensors()[i];
    if (tensor.dtype == Dtype::raw) continue;
    const auto error = static_cast<float>(relative_error(build.distortions[i]));
    tensors.emplace_back(Json::Object{
        {"name", tensor.name()}, {"bits", nominal_bits(tensor)}, {"relative_error", error}});
  }
  const Share total = break_down(archive).total;
  return Json::Object{{"path", out},
                      {"bytes", archive.bytes().size()},
                      {"generation", archive.geometry().generation},
                      {"checkpoint_bytes", source.checkpoint().file.content.bytes.size()},
                      {"weights", total.weights},
                      {"bits_per_weight", static_cast<float>(total.bits_per_weight())},
                      {"tokenizer", source.tokenizer_name()},
                      {"dry_run", dry_run},
                      {"warnings", build.warnings},
                      {"notes", build.notes},
                      {"tensors", std::move(tensors)}};
}

std::string report_as_text(const Build& build, const std::string& out, bool dry_run) {
  const Breakdown breakdown = break_down(build.archive, build.distortions);
  const Geometry& geometry = build.archive.geometry();
  const std::size_t bytes = build.archive.bytes().size();
  const std::size_t as_f16 = 2 * breakdown.total.weights;
  Table facts("ll");
  facts.add({"model", fmt::format("generation {}, {} layers, {} wide", geometry.generation,
                                  geometry.layers, geometry.d)});
  facts.add({"bits", fmt::format("{} ({})", build.bits, build.bits_origin)});
  facts.add({"size", fmt::format("{:.1f}% of {} as f16, {:.2f} bits per weight",
                                 100 * static_cast<double>(bytes) / static_cast<double>(as_f16),
                                 format_bytes(as_f16), breakdown.total.bits_per_weight())});
  for (const std::string& note : build.notes) facts.add({"note", note});
  return fmt::format("{} {}: {} ({} bytes)\n{}\n{}", dry_run ? "Would write" : "Wrote",
                     printable(out), format_bytes(bytes), bytes, facts.text(),
                     breakdown_table(breakdown, true).text());
}

Build build_with_progress(const Source& source, BuildOptions options) {
  ProgressBar bar("Quantising");
  options.progress = [&bar](double fraction) { bar.show(fraction); };
  return build_archive(source, options);
}

Exit build(const BuildArguments& arguments) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  BuildOptions options = options_from(arguments);
  const std::string out = output_path(arguments);
  const Source source =
      open_source(arguments.checkpoint, map_file(arguments.checkpoint), arguments.source);
  check_not_an_input(out, arguments, source);
  std::vector<std::string> tool_warnings;
  if (arguments.tools)
    tool_warnings =
        store_tools(read_json_argument("--tools", *arguments.tools), arguments.tool_style,
                    static_cast<int>(source.geometry().generation), options);

  const Clock::time_point start = Clock::now();
  Build result = build_with_progress(source, options);
  result.warnings.insert(result.warnings.end(), tool_warnings.begin(), tool_warnings.end());
  if (options.tools.value_or("[]") == "[]")
    result.notes.emplace_back("no tools are stored, so `needle generate` will need --tools");
  const Clock::time_point built = Clock::now();
  if (!arguments.dry_run) result.save(out);

  spdlog::info("using the tokenizer {}", source.tokenizer_name());
  spdlog::debug("quantised in {:.0f} ms, wrote in {:.0f} ms", Milliseconds(built - start).count(),
                Milliseconds(Clock::now() - built).count());
  for (const std::string& warning : result.warnings) spdlog::warn("{}", warning);
  if (arguments.json)
    print_line(report_as_json(result, source, out, arguments.dry_run).dump());
  else
    print(report_as_text(result, out, arguments.dry_run));
  return Exit::done;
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
              "Generation 2 or 3, as a pickle, as safetensors or from torch.save")
      .value_name("CKPT")
      .required();
  command
      .option("-o,--out", arguments.out, "The archive; by default, the checkpoint's stem + .cact")
      .value_name("FILE");
  add_checkpoint_options(command, arguments.source);
  const Option bits =
      command
          .option("--bits", arguments.bits,
                  "Bits for each weight; by default, the adapter's, else the config's, else 4")
          .one_of({"1", "1.58", "2", "3", "4"});
  command
      .option("--bits-map", arguments.bits_map,
              "Bits by the start of a tensor's name, such as default=2,embedding=4,mhc=4")
      .value_name("SPEC")
      .excludes(bits);
  command.option("--group-size", arguments.group, "Weights that share a norm: a power of two");
  command
      .option("--kv-window", arguments.kv_window,
              "The attention window to record, in place of the config's; 0 is none")
      .range(0, Geometry::kMaxWindow);
  const Option tools = command
                           .option("--tools", arguments.tools,
                                   "A tool list to store in the archive: a file, or JSON")
                           .value_name("FILE");
  add_tool_style_option(command, arguments.tool_style).needs(tools);
  command.option("--threads", arguments.threads, "By default, one for each processor")
      .range(1, kernels::ThreadTeam::kMaxThreads);
  command.flag("--dry-run", arguments.dry_run, "Report size and error, and write nothing");
  command.flag("--json", arguments.json, "Report as JSON, with each tensor's error");
}

}  // namespace needle::cli
