#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/hub/download.h"
#include "needle/hub/model_store.h"
#include "output/console.h"

namespace needle::cli {
namespace {

struct PullOptions {
  std::string name = "needle3";
  std::string revision = "main";
};

constexpr std::size_t kMaxRevisionBytes = 128;

// Each part becomes a folder or a file in the cache, and must stay inside it.
bool is_plain_part(std::string_view part) {
  return !part.empty() && part != "." && part != ".." && printable(part) == part &&
         part.find('\\') == std::string_view::npos;
}

HubFile parse_hub_file(const std::string& name) {
  std::vector<std::string> parts(1);
  for (const char c : name) {
    if (c == '/')
      parts.emplace_back();
    else
      parts.back() += c;
  }
  if (parts.size() < 3 || !std::ranges::all_of(parts, is_plain_part))
    throw UsageError(fmt::format("found '{}'; expected needle2, needle3 or OWNER/REPO/FILE", name));
  const std::string repository = parts[0] + "/" + parts[1];
  return {repository, name.substr(repository.size() + 1)};
}

// An archive comes last, so that a model which counts as pulled has its tokenizer too.
std::vector<HubFile> files_named(const std::string& name) {
  if (const std::optional<int> generation = published_generation(name))
    return {published_tokenizer(*generation), published_archive(*generation)};
  return {parse_hub_file(name)};
}

std::filesystem::path download_and_report(const HubFile& file) {
  std::optional<ProgressBar> bar;
  const auto show_progress = [&](double fraction) {
    if (!bar) bar.emplace(printable(file.path));
    bar->show(fraction);
  };
  const auto log_at = [&bar](spdlog::level::level_enum level) {
    return [&bar, level](const std::string& text) {
      bar.reset();  // erases the bar, so that the message gets a line of its own
      spdlog::log(level, "{}", text);
    };
  };
  return hub::download(file, {.progress = show_progress,
                              .detail = log_at(spdlog::level::debug),
                              .status = log_at(spdlog::level::info),
                              .warning = log_at(spdlog::level::warn)});
}

Exit pull(const PullOptions& options) {
  if (!is_plain_part(options.revision) || options.revision.size() > kMaxRevisionBytes)
    throw UsageError(fmt::format(
        "--revision: found '{:.60}'; expected a branch, a tag or a commit, of at most {} bytes",
        options.revision, kMaxRevisionBytes));
  std::filesystem::path last;
  for (HubFile& file : files_named(options.name)) {
    file.revision = options.revision;
    last = download_and_report(file);
  }
  print_line(last.string());
  return Exit::done;
}

}  // namespace

void add_pull(Command& needle) {
  Command command = needle.subcommand(
      "pull", "Download a model from Hugging Face to the cache, and print its path",
      "needle pull needle3\n"
      "needle pull Cactus-Compute/needle3/checkpoints/needle3.safetensors");
  PullOptions& options = command.runs(pull);
  command
      .option("name", options.name,
              "A published archive with its tokenizer, or any one file. "
              "HF_ENDPOINT names a mirror, and HF_TOKEN opens private repositories")
      .value_name("needle2|needle3|OWNER/REPO/FILE");
  command.option("--revision", options.revision, "A branch, a tag or a commit. Each is kept apart")
      .value_name("NAME");
}

}  // namespace needle::cli
