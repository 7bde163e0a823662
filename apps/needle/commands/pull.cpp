#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/hub/download.h"
#include "needle/hub/model_store.h"
#include "output/console.h"
#include "output/download_log.h"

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

std::vector<std::string> parts_of(const std::string& name) {
  std::vector<std::string> parts(1);
  for (const char c : name) {
    if (c == '/')
      parts.emplace_back();
    else
      parts.back() += c;
  }
  return parts;
}

// Its path is empty if the name is only a repository's.
HubFile parse_hub_file(const std::string& name) {
  const std::vector<std::string> parts = parts_of(name);
  if (parts.size() < 2 || !std::ranges::all_of(parts, is_plain_part))
    throw UsageError(
        fmt::format("found '{}'; expected needle2, needle3, the name of one of their files, "
                    "OWNER/REPO or OWNER/REPO/FILE",
                    name));
  const std::string repository = parts[0] + "/" + parts[1];
  return {repository, parts.size() > 2 ? name.substr(repository.size() + 1) : ""};
}

HubFile file_named(const std::string& name) {
  for (const int generation : {2, 3}) {
    if (name == published_name(generation)) return published_archive(generation);
    for (const HubFile& file : {published_archive(generation), published_checkpoint(generation)})
      if (name == std::filesystem::path(file.path).filename()) return file;
  }
  if (name.find('/') == name.npos && name.ends_with(".safetensors"))
    return parse_hub_file(published_checkpoint(name.starts_with("needle2") ? 2 : 3).repository +
                          "/checkpoints/" + name);
  return parse_hub_file(name);
}

// That of the published archive that this is, if it is one.
std::optional<int> generation_of(const HubFile& file) {
  for (const int generation : {2, 3})
    if (const HubFile archive = published_archive(generation);
        file.repository == archive.repository && file.path == archive.path)
      return generation;
  return std::nullopt;
}

void say_whether_pinned(const std::filesystem::path& archive) {
  if (hub::sha256_of(archive) == kPinnedSha256)
    return spdlog::info("needle3.cact is the file that upstream pins");
  spdlog::warn(
      "needle3.cact is not the file that upstream pins, which `needle pull needle3 --revision {}` "
      "fetches",
      kPinnedRevision);
}

Exit pull(const PullOptions& options) {
  if (!is_plain_part(options.revision) || options.revision.size() > kMaxRevisionBytes)
    throw UsageError(fmt::format(
        "--revision: found '{:.60}'; expected a branch, a tag or a commit, of at most {} bytes",
        options.revision, kMaxRevisionBytes));
  HubFile file = file_named(options.name);
  DownloadLog log;
  const hub::DownloadEvents events = log.events();
  file.revision = options.revision;
  if (file.path.empty()) {
    const HubFile found = hub::only_archive(file, events);
    if (!std::ranges::all_of(parts_of(found.path), is_plain_part))
      fail("{}: lists '{:.100}'; expected a plain path", file.repository, found.path);
    file = found;
  }
  const std::filesystem::path path = hub::download(file, events);

  const std::optional<int> generation = generation_of(file);
  if (generation) {
    file.path = published_tokenizer(*generation).path;
    try {
      hub::download(file, events);
    } catch (const hub::NoSuchFile&) {
      spdlog::info("there is no {}; the archive holds the tokenizer", file.path);
    }
  }
  if (generation == 3) say_whether_pinned(path);
  print_line(path.string());
  return Exit::done;
}

}  // namespace

void add_pull(Command& needle) {
  Command command = needle.subcommand(
      "pull", "Download a model from Hugging Face to the cache, and print its path",
      "needle pull needle3\n"
      "needle pull needle3.safetensors");
  PullOptions& options = command.runs(pull);
  command
      .option("name", options.name,
              "A published archive with its tokenizer; a published checkpoint, by its file's name; "
              "a repository's one archive; or any one file. "
              "HF_ENDPOINT names a mirror, and HF_TOKEN opens private repositories")
      .value_name("needle2|needle3|FILE|OWNER/REPO[/FILE]");
  command.option("--revision", options.revision, "A branch, a tag or a commit. Each is kept apart")
      .value_name("NAME");
}

}  // namespace needle::cli
