#include <fmt/format.h>
#include <fmt/ranges.h>

#include "command.h"
#include "needle/chat/language_model.h"
#include "needle/formats/text/unicode.h"
#include "options/model_options.h"
#include "options/text_arguments.h"
#include "output/console.h"

namespace needle::cli {
namespace {

struct TokenizeOptions {
  ModelOptions model;
  std::optional<std::string> text;
  std::optional<std::string> decode;
};

Exit tokenize(const TokenizeOptions& options) {
  if (!options.text && !options.decode)
    throw UsageError("nothing to do; give a text, - for standard input, or --decode");
  expect_one_use_of_stdin(options.model, {options.text, options.decode});
  const std::string input = text_argument(options.text ? *options.text : *options.decode);
  const std::vector<std::size_t> numbers = parse_numbers("--decode", options.decode ? input : "");

  const OpenedModel model = open_model(model_name(options.model, false), options.model.checkpoint);
  const Tokenizer tokenizer = within(model.name, [&] {
    model.archive.expect_intact();
    return tokenizer_of(model.archive);
  });
  if (options.decode)
    print_line(repair_utf8(tokenizer.decode(as_token_ids("--decode", numbers, tokenizer.size()))));
  else
    print_line(fmt::format("[{}]", fmt::join(tokenizer.encode(input), ",")));
  return Exit::done;
}

}  // namespace

void add_tokenize(Command& needle) {
  Command command = needle.subcommand("tokenize", "Turn text into token ids, or back",
                                      "needle tokenize --model demo \"turn on the light\"\n"
                                      "needle tokenize --model demo --decode 4,5");
  TokenizeOptions& options = command.runs(tokenize);
  const Option text =
      command
          .option("text", options.text,
                  "The text, or - for standard input. Markers in it are read as markers")
          .value_name("TEXT");
  command.option("--decode", options.decode, "Print the text of these ids")
      .value_name("5,6")
      .excludes(text);
  add_model_options(command, options.model);
}

}  // namespace needle::cli
