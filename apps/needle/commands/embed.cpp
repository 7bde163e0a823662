#include <algorithm>

#include "command.h"
#include "needle/formats/text/line_reader.h"
#include "options/engine_options.h"
#include "output/console.h"

namespace needle::cli {
namespace {

struct EmbedOptions {
  ModelOptions model;
  std::vector<std::string> texts;
  EngineFlags engine;
};

// A blank line is a text too, so that the vectors line up with the lines.
void embed_lines(Engine& engine) {
  LineReader reader("-");
  std::size_t count = 0;
  for (; const std::optional<Line> line = reader.next(); ++count) {
    if (line->error) fail("{}: {}", reader.name(), *line->error);
    print_line(Json(within(fmt::format("{}: line {}", reader.name(), line->number), [&] {
                 return engine.embed(line->text);
               })).dump());
  }
  if (count == 0) throw UsageError("standard input is empty; expected a text on each line");
}

Exit embed(const EmbedOptions& options) {
  const bool reads_stdin = options.texts.empty() || options.texts == std::vector<std::string>{"-"};
  if (!reads_stdin && std::ranges::count(options.texts, "-") != 0)
    throw UsageError("found - among other texts; expected texts, or standard input alone");
  expect_one_use_of_stdin(options.model, {reads_stdin ? "-" : ""});
  const EngineOptions engine_options = options.engine.options();
  const OpenedModel model = open_model(model_name(options.model, false), options.model.checkpoint);
  const std::unique_ptr<Engine> engine = start_engine(model, engine_options);
  within(model.name, [&] { return engine->embedding_size(); });

  if (reads_stdin) {
    embed_lines(*engine);
    return Exit::done;
  }
  for (std::size_t i = 0; i < options.texts.size(); ++i)
    print_line(Json(within(fmt::format("text {}", i + 1), [&] {
                 return engine->embed(options.texts[i]);
               })).dump());
  return Exit::done;
}

}  // namespace

void add_embed(Command& needle) {
  Command command =
      needle.subcommand("embed", "Print a vector of length 1 for each text",
                        "needle embed --model needle2 \"turn on the light\" \"lights on\"");
  EmbedOptions& options = command.runs(embed);
  command.option("text", options.texts, "The texts. By default, the lines of standard input")
      .value_name("TEXT");
  add_model_options(command, options.model);
  add_engine_options(command, options.engine);
}

}  // namespace needle::cli
