#include <new>

#include <CLI/CLI.hpp>
#include <spdlog/spdlog.h>

#include "command.h"
#include "completion/completion.h"
#include "needle/kernels/dispatch.h"
#include "output/console.h"
#include "system/process.h"

namespace needle::cli {
namespace {

void add_subcommands(Command& needle) {
  needle.group("Main commands");
  for (const auto add : {add_build, add_inspect, add_generate}) add(needle);
  needle.group("For daily use");
  for (const auto add : {add_pull, add_run, add_serve, add_data, add_finetune, add_eval, add_check})
    add(needle);
  needle.group("For debugging");
  for (const auto add : {add_tokenize, add_score, add_embed, add_bench}) add(needle);
}

void add_verbosity(CLI::App& app) {
  app.option_defaults()->group("Options");
  app.add_flag_callback(
      "-q,--quiet", [] { spdlog::set_level(spdlog::level::err); }, "Log errors only");
  app.add_flag_callback(
      "-v,--verbose", [] { spdlog::set_level(spdlog::level::debug); }, "Log details and timings");
}

std::string version() {
  return "needle " NEEDLE_VERSION "\nkernels: " + kernels::usable_kernel_names();
}

// CLI11 takes a misspelt command for one more argument, and then objects to them all.
void refuse_unknown_command(const CLI::App& app) {
  const std::vector<std::string> words = app.remaining();
  if (words.empty() || words.front().starts_with('-')) return;
  std::string names;
  for (const CLI::App* command : app.get_subcommands({}))
    names += (names.empty() ? "" : ", ") + command->get_name();
  throw UsageError(
      fmt::format("'{:.40}' is not a command; expected one of {}", words.front(), names));
}

// `needle help generate` is `needle generate --help`.
std::vector<std::string> with_help_as_flag(std::vector<std::string> words) {
  if (words.empty() || words.front() != "help") return words;
  words.erase(words.begin());
  words.emplace_back("--help");
  return words;
}

Exit run(const std::vector<std::string>& arguments) {
  CLI::App app("Builds, inspects and runs Needle tool-calling models.", "needle");
  app.allow_windows_style_options(false);  // or a path that starts with / would be taken for one
  app.footer(
      "Example, on the built-in demo (a toy that knows five tools):\n"
      "  needle generate --prompt \"turn on the kitchen light\"");
  app.set_version_flag("--version", version, "Print the version and the usable kernel sets");
  app.require_subcommand(0, 1);

  std::function<Exit()> chosen;
  Command needle(app, chosen);
  add_subcommands(needle);
  add_verbosity(app);
  for (CLI::App* subcommand : app.get_subcommands({})) add_verbosity(*subcommand);

  if (arguments.size() > 1 && arguments.front() == "--complete") {
    print(completions(app, {arguments.begin() + 1, arguments.end()}));
    return Exit::done;
  }

  try {
    needle.parse(with_help_as_flag(arguments));
  } catch (const CLI::Success& request) {  // --help or --version
    if (app.get_subcommands().empty()) refuse_unknown_command(app);
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return Exit::done;
  } catch (const CLI::ParseError& error) {
    const auto named = app.get_subcommands();
    if (named.empty()) refuse_unknown_command(app);
    throw UsageError(fmt::format("{} (see needle {}--help)", error.what(),
                                 named.empty() ? "" : named.front()->get_name() + " "));
  }
  if (!chosen) throw UsageError("no command given (see needle --help)");
  return chosen();
}

Exit run_and_report(int argc, char** argv) {
  try {
    return run(start_process(argc, argv));
  } catch (const UsageError& error) {
    spdlog::error("{}", error.what());
    return Exit::bad_usage;
  } catch (const std::bad_alloc&) {
    spdlog::error("out of memory");
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
  }
  return Exit::bad_input;
}

}  // namespace
}  // namespace needle::cli

int main(int argc, char** argv) {
  needle::cli::start_logging();
  return static_cast<int>(needle::cli::run_and_report(argc, argv));
}
