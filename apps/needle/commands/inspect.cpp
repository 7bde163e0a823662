#include <spdlog/spdlog.h>

#include "command.h"
#include "needle/export/verify.h"
#include "needle/formats/io/file.h"
#include "options/model_options.h"
#include "output/console.h"
#include "output/inspection.h"

namespace needle::cli {
namespace {

struct InspectOptions {
  std::string file;
  std::optional<std::string> against;
  bool summary = false;
  bool verify = false;
  bool json = false;
};

Archive open_archive(const std::string& name, const Blob& content, bool read_values) {
  return within(name, [&] {
    Archive archive = Archive::parse(content);
    if (read_values) verify(archive);
    return archive;
  });
}

Inspection examine(const std::string& name, const Blob& content, bool read_values) {
  if (identify(content.bytes) == FileKind::archive) {
    const Archive archive = open_archive(name, content, read_values);
    return within(name, [&] { return inspect_archive(archive); });
  }

  TensorFile file = within(name, [&] {
    TensorFile parsed = TensorFile::parse(content, "a .cact archive, a checkpoint or an adapter");
    if (read_values) verify(parsed);
    return parsed;
  });
  if (file.is_adapter()) {
    const Adapter adapter = Adapter::from_file(name, std::move(file));
    return within(name, [&] { return inspect_adapter(adapter); });
  }
  const Checkpoint checkpoint = Checkpoint::from_file(name, std::move(file));
  for (const std::string& warning : checkpoint.warnings) spdlog::warn("{}", warning);
  return inspect_checkpoint(checkpoint);
}

Inspection compare(const InspectOptions& options, const Blob& content, const std::string& against) {
  const Archive archive = open_archive(input_name(options.file), content, options.verify);
  const Blob other = model_bytes(against);
  return while_unchanged(other, [&] {
    return compare_archives(archive, open_archive(input_name(against), other, options.verify));
  });
}

std::string_view verdict_on(const Json& report) {
  if (report.find("identical") != nullptr)
    return "every value is valid, and so is any digest that a file has.";
  const Json* digest = report.find("digest");
  if (digest == nullptr) return "every value is valid.";
  if (!digest->is_null()) return "the digest matches, and every value is valid.";
  return "every value is valid, but there is no digest to check, so damage may go unseen.";
}

Exit inspect(const InspectOptions& options) {
  expect_one_use_of_stdin({options.file}, {options.against});
  const std::string name = input_name(options.file);
  const Blob content = model_bytes(options.file);
  Inspection inspection = while_unchanged(content, [&] {
    return options.against ? compare(options, content, *options.against)
                           : examine(name, content, options.verify);
  });

  if (options.json) {
    inspection.json.set("verified", options.verify);
    if (!options.summary) inspection.json.set("tensors", std::move(inspection.tensors));
    print_line(inspection.json.dump());
    return Exit::done;
  }
  if (options.against)
    print_line(printable(
        fmt::format("{} against {}: {}", name, input_name(*options.against), inspection.title)));
  else
    print_line(fmt::format("{}: {}{}, {} ({} bytes)", printable(name), inspection.title,
                           options.file == "demo" ? " (a built-in toy that knows five tools)" : "",
                           format_bytes(content.bytes.size()), content.bytes.size()));
  print(inspection.summary);
  if (!options.summary && !inspection.directory.empty()) print("\n" + inspection.directory);
  if (options.verify) print_line(fmt::format("\nVerified: {}", verdict_on(inspection.json)));
  return Exit::done;
}

}  // namespace

void add_inspect(Command& needle) {
  Command command = needle.subcommand("inspect", "Describe an archive, a checkpoint or an adapter",
                                      "needle inspect needle3.cact --summary\n"
                                      "needle inspect tuned.cact --against needle3\n"
                                      "needle inspect adapter.safetensors --verify");
  InspectOptions& options = command.runs(inspect);
  command
      .option(
          "file", options.file,
          "A file; needle2 or needle3, as pulled; or demo, a built-in toy that knows five tools")
      .value_name("FILE")
      .required();
  command.option("--against", options.against, "Another archive: show only what differs")
      .value_name("FILE");
  command.flag("--summary", options.summary, "Leave out the directory of tensors");
  command.flag("--verify", options.verify,
               "Also check every value, and exit 1 if one is not valid");
  command.flag("--json", options.json, "Print JSON");
}

}  // namespace needle::cli
