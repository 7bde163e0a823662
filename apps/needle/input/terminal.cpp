#include "input/terminal.h"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "input/line_editor.h"
#include "needle/formats/text/ascii.h"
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
  if (!tool.description.empty()) summary += fmt::format("  {}", trimmed(tool.description));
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

// A request with a call that was withheld for a missing value.
struct OpenQuestion {
  std::string request;
  Reply reply;
  Json withheld;  // the entry that has the question
};

std::optional<OpenQuestion> question_in(const Reply& reply, const std::string& request) {
  for (const Json& entry : reply.withheld)
    if (entry.given("question") != nullptr) return OpenQuestion{request, reply, entry};
  return std::nullopt;
}

std::ptrdiff_t count_calls(const Json::Array& calls, const Json& like) {
  return std::ranges::count(calls, like.at("name").as_string(),
                            [](const Json& call) { return call.at("name").as_string(); });
}

// Whether a line answered the question, by the reply to the request with that line joined to it. A
// new request shows as a further call, or leaves the value missing. So this needs no word lists.
bool settles(const OpenQuestion& open, const Reply& reply) {
  const auto is_further = [&](const Json& call) {
    return count_calls(reply.review.calls, call) > count_calls(open.reply.review.calls, call);
  };
  const auto count_lacking = [&](const Json::Array& withheld) {
    return std::ranges::count_if(withheld, [&](const Json& entry) {
      return entry.given("question") != nullptr &&
             entry.at("name").dump() == open.withheld.at("name").dump() &&
             entry.at("argument").dump() == open.withheld.at("argument").dump();
    });
  };
  return count_calls(reply.review.calls, open.withheld) > 0 &&
         std::ranges::none_of(reply.review.calls, is_further) &&
         count_lacking(reply.withheld) < count_lacking(open.reply.withheld);
}

// Takes back the turn that left the question open. Returns its request with the line joined to it,
// unless the line is no answer.
std::optional<std::string> complete(const OpenQuestion& open, std::string_view line,
                                    Conversation& conversation, const DecodeOptions& options) {
  // The result of another call in that turn. A bare number is JSON too, but it is an answer.
  if (line.find_first_of("{[") == 0 && conversation.interpret(line).is_tool_result)
    return std::nullopt;
  conversation.pop_turn();
  std::string_view request = trimmed(open.request);
  request = request.substr(0, request.find_last_not_of(".!") + 1);
  const std::string joined = fmt::format("{}, {}", request, line);
  const Reply trial = conversation.answer({joined}, options);
  conversation.pop_turn();
  return settles(open, trial) ? std::optional(joined) : std::nullopt;
}

}  // namespace

void converse(Conversation& conversation, const Toolbox* tools, const DecodeOptions& options,
              const TakeTurn& take_turn) {
  spdlog::info("a line is a turn; /help lists the commands, and Ctrl-D ends");
  LineEditor editor;
  std::optional<OpenQuestion> open;
  while (const std::optional<Line> line = editor.next()) {
    const std::optional<OpenQuestion> asked = std::exchange(open, std::nullopt);
    const std::string_view text = trimmed(line->text);
    if (text == "/exit") return;
    if (line->error) {
      spdlog::error("{}", *line->error);
    } else if (is_slash_command(text)) {
      obey(text, conversation, tools);
    } else if (!text.empty()) {
      const auto joined = asked ? complete(*asked, text, conversation, options) : std::nullopt;
      const std::string request = joined.value_or(line->text);
      open = question_in(take_turn(request, joined.has_value()), request);
    }
    if (open) print_aside(printable(open->withheld.at("question").as_string()) + "\n");
  }
  print_aside("\n");
}

}  // namespace needle::cli
