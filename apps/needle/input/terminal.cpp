#include "input/terminal.h"

#include <cstdio>

#include <spdlog/spdlog.h>

#include "input/line_editor.h"
#include "needle/formats/text/trim.h"
#include "output/console.h"

namespace needle::cli {
namespace {

constexpr std::string_view kTerminalHelp =
    "/reset  forget the turns so far\n"
    "/tools  list the tools\n"
    "/help   show this\n"
    "/exit   end the conversation, as Ctrl-D does\n";

// A slash and one word. So a request may still start with a path.
bool is_slash_command(std::string_view text) {
  return text.starts_with('/') &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 1) == std::string_view::npos;
}

// As "set_timer(minutes, label)  Start a countdown".
std::string tool_summary(const Tool& tool) {
  std::string names;
  if (const Json* properties = tool.parameters.find("properties");
      properties != nullptr && properties->is_object())
    for (const Json::Member& each : properties->as_object())
      names += (names.empty() ? "" : ", ") + each.key;
  std::string summary = fmt::format("{}({})", tool.name, names);
  const Json declaration = Json::parse(tool.rendered);
  if (const Json* about = declaration.find("description"); about != nullptr && about->is_string())
    summary += fmt::format("  {}", trimmed(about->as_string()));
  return printable(summary);
}

void obey(std::string_view command, Conversation& conversation, const Toolbox* tools) {
  if (command == "/reset") {
    conversation.reset();
    spdlog::info("the earlier turns are forgotten");
  } else if (command == "/help") {
    print(kTerminalHelp);
  } else if (command != "/tools") {
    spdlog::error("found '{:.40}'; expected /reset, /tools, /help or /exit", command);
  } else if (tools == nullptr) {
    print_line("there are no tools");
  } else {
    for (const Tool& tool : tools->list().tools) print_line(tool_summary(tool));
  }
}

}  // namespace

void converse(Conversation& conversation, const Toolbox* tools,
              const std::function<void(const std::string& line)>& take_turn) {
  spdlog::info("a line is a turn; /help lists the commands, and Ctrl-D ends");
  LineEditor editor;
  while (const std::optional<Line> line = editor.next()) {
    const std::string_view text = trimmed(line->text);
    if (text == "/exit") return;
    if (line->error)
      spdlog::error("{}", *line->error);
    else if (is_slash_command(text))
      obey(text, conversation, tools);
    else if (!text.empty())
      take_turn(line->text);
  }
  std::fputs("\n", stderr);
}

}  // namespace needle::cli
