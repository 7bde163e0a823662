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
  bool summary = false;
  bool verify = false;
  bool json = false;
};

Inspection examine_archive(const Blob& content, bool read_values) {
  const Archive archive = Archive::parse(content);
  if (read_values) verify(archive);
  return inspect_archive(archive);
}

Inspection examine(const std::string& name, const Blob& content, bool read_values) {
  if (identify(content.bytes) == FileKind::archive)
    return within(name, [&] { return examine_archive(content, read_values); });

  TensorFile file = within(name, [&] {
    TensorFile parsed = TensorFile::parse(content, "a .cact archive, a checkpoint or an adapter");
    if (read_values) verify(parsed);
    return parsed;
  });
  if (file.is_adapter()) return inspect_adapter(Adapter::from_file(name, std::move(file)));
  const Checkpoint checkpoint = Checkpoint::from_file(name, std::move(file));
  for (const std::string& warning : checkpoint.warnings) spdlog::warn("{}", warning);
  return inspect_checkpoint(checkpoint);
}

Exit inspect(const InspectOptions& options) {
  const std::string name = input_name(options.file);
  const Blob content = model_bytes(options.file);
  Inspection inspection =
      while_unchanged(content, [&] { return examine(name, content, options.verify); });

  if (options.file == "demo") inspection.title += " (a built-in toy that knows five tools)";

  if (options.json) {
    inspection.json.set("verified", options.verify);
    if (!options.summary) inspection.json.set("tensors", std::move(inspection.tensors));
    print_line(inspection.json.dump());
    return Exit::done;
  }
  print(fmt::format("{}: {}, {} ({} bytes)\n{}", printable(name), inspection.title,
                    format_bytes(content.bytes.size()), content.bytes.size(), inspection.summary));
  if (!options.summary) print("\n" + inspection.directory);
  if (options.verify) print_line("\nVerified: every value is valid.");
  return Exit::done;
}

}  // namespace

void add_inspect(Command& needle) {
  Command command = needle.subcommand("inspect", "Describe an archive, a checkpoint or an adapter",
                                      "needle inspect needle3.cact --summary\n"
                                      "needle inspect adapter.safetensors --verify");
  InspectOptions& options = command.runs(inspect);
  command
      .option(
          "file", options.file,
          "A file; needle2 or needle3, as pulled; or demo, a built-in toy that knows five tools")
      .value_name("FILE")
      .required();
  command.flag("--summary", options.summary, "Leave out the directory of tensors");
  command.flag("--verify", options.verify, "Also read every value, and exit 1 on damage");
  command.flag("--json", options.json, "Print JSON");
}

}  // namespace needle::cli
