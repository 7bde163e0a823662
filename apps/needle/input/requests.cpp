#include "input/requests.h"

#include <spdlog/spdlog.h>

#include "input/terminal.h"
#include "needle/formats/text/line_reader.h"
#include "options/text_arguments.h"
#include "output/console.h"
#include "system/process.h"

namespace needle::cli {
namespace {

Exit show_prompt(const Generator& generator, Conversation& conversation, const std::string& request,
                 bool json) {
  const Conversation::Preview preview = conversation.preview({request}, generator.decoding);
  if (!generator.toolbox && !generator.raw) spdlog::warn("{}", kNoToolsNote);
  for (const std::string& warning : preview.warnings) spdlog::warn("{}", warning);
  if (json)
    print_line(Json(Json::Object{{"text", preview.text}, {"ids", preview.ids}}).dump());
  else
    print(preview.text);
  return Exit::done;
}

Exit answer_each_line(Conversation& conversation, const RequestHandler& handler) {
  LineReader reader("-");
  std::optional<Exit> exit;
  while (const std::optional<Line> line = reader.next()) {
    if (line->is_blank()) continue;
    if (line->error) {
      handler.refuse(Error(*line->error));
      spdlog::error("{}: {}", reader.name(), *line->error);
      exit = Exit::bad_input;
    } else {
      conversation.reset();
      exit =
          worse_of(exit.value_or(Exit::done), handler.answer(conversation, line->text, false).exit);
    }
  }
  if (!exit)
    throw UsageError(fmt::format("{}: is empty; expected a request on each line", reader.name()));
  return *exit;
}

}  // namespace

Requests::Requests(const GenerateOptions& options) : options_(options) {
  if (options.lines || (!options.prompt && is_terminal(Stream::input) && !options.show_prompt))
    return;
  only_ = text_argument(options.prompt.value_or("-"));
  if (only_->empty())
    throw UsageError("the prompt is empty; give one with --prompt, or on standard input");
}

Exit Requests::answer_all(const Generator& generator, const RequestHandler& handler) const {
  Conversation conversation(*generator.engine, generator.toolbox, generator.flags.system);
  if (options_.lines) return answer_each_line(conversation, handler);
  if (!only_) {
    converse(conversation, generator.toolbox.get(), generator.decoding,
             [&](const std::string& request, bool completes) {
               return handler.answer(conversation, request, completes).reply;
             });
    return Exit::done;
  }
  if (options_.show_prompt) return show_prompt(generator, conversation, *only_, options_.json);
  return handler.answer(conversation, *only_, false).exit;
}

Exit worse_of(Exit first, Exit second) {
  return first == Exit::bad_input || second == Exit::done ? first : second;
}

}  // namespace needle::cli
