#include "serve/tool_choice.h"

#include <algorithm>
#include <set>

namespace needle::cli::serve {
namespace {

struct Task {
  std::vector<Tool> tools;
  CallLimits limits;
  Expect expect = Expect::automatic;
};

// The chat API wraps an object's fields in one named for its type, and the Responses API does not.
Fields unwrapped(Fields& object, std::string_view type) {
  return object.find(type) != nullptr ? object.object(type) : object;
}

std::string chosen_name(Fields& choice, const std::vector<Tool>& tools) {
  choice.allow_only("type", R"("function")");
  Fields function = unwrapped(choice, "function");
  std::string name = function.text("name");
  if (std::ranges::count(tools, name, &Tool::name) == 0)
    function.refuse("name",
                    fmt::format("found '{:.100}'; expected the name of one of the tools", name));
  return name;
}

Task read_tool_choice(Fields& body, std::vector<Tool> tools) {
  const std::size_t most = body.flag("parallel_tool_calls").value_or(true) ? SIZE_MAX : 1;
  std::string mode;
  if (const Json* given = body.find("tool_choice"); given != nullptr && given->is_object()) {
    Fields choice = body.object("tool_choice");
    const bool is_list = choice.optional_text("type") == "allowed_tools";
    std::set<std::string> names;
    if (is_list) {
      Fields allowed = unwrapped(choice, "allowed_tools");
      mode = allowed.optional_text("mode").value_or("auto");
      for (Fields& each : allowed.objects("tools")) names.insert(chosen_name(each, tools));
    } else {
      names.insert(chosen_name(choice, tools));
    }
    std::erase_if(tools, [&](const Tool& tool) { return !names.contains(tool.name); });
    if (!is_list) return {std::move(tools), {1, 1}, Expect::calls};
  } else {
    mode = body.optional_text("tool_choice").value_or("auto");
  }
  if (mode == "required") {
    if (tools.empty()) body.refuse("tool_choice", "is required, and there are no tools");
    return {std::move(tools), {1, most}, Expect::calls};
  }
  if (mode != "auto" && mode != "none")
    body.refuse("tool_choice",
                fmt::format("found '{:.60}'; expected none, auto, required or a function", mode));
  const bool may_call = mode == "auto" && !tools.empty();
  return {std::move(tools), {0, most}, may_call ? Expect::automatic : Expect::prose};
}

Tool schema_tool(Fields& format) {
  Tool tool = format.require("schema", tool_from_schema);
  Json declared = Json::parse(tool.rendered);
  tool.name = format.optional_text("name").value_or(tool.name);
  if (tool.name.empty()) format.refuse("name", "is empty");
  Json shown = Json::Object{{"name", tool.name}};
  const Json* description = format.find("description");
  if (description == nullptr) description = declared.find("description");
  if (description != nullptr) shown.set("description", *description);
  shown.set("parameters", tool.parameters);
  tool.rendered = shown.dump();
  format.flag("strict");  // it always is
  return tool;
}

// The answer must be a list of calls: to the format's tool, or to another if tool_choice allows
// one. Unless the guard is off, the list may be empty, so that the model need not invent what a
// schema asks for.
void add_format(const Fields& body, ResponseFormat format, Guard guard, Task& task) {
  if (task.expect == Expect::prose) task = {.limits = {.most = 1}};
  if (std::ranges::count(task.tools, format.tool.name, &Tool::name) > 0)
    body.refuse(format.key, fmt::format("is named '{:.100}', and so is a tool", format.tool.name));
  task.tools.push_back(std::move(format.tool));
  task.limits.least = format.has_schema && guard != Guard::off ? 0 : 1;
  task.expect = Expect::calls;
}

}  // namespace

std::optional<ResponseFormat> read_format(Fields format, const char* key, ChatRequest& request) {
  const std::string type = format.text("type");
  if (type == "text") return std::nullopt;
  if (type == "json_object")
    return ResponseFormat{tool_from_schema(Json::Object{{"type", "object"}}), key, false};
  if (type != "json_schema")
    format.refuse("type",
                  fmt::format("found '{:.60}'; expected text, json_object or json_schema", type));
  Fields inner = unwrapped(format, "json_schema");
  Tool tool = schema_tool(inner);
  request.note_unread(inner);
  return ResponseFormat{std::move(tool), key, true};
}

void read_tools(Fields& body, const Defaults& defaults, std::optional<ResponseFormat> format,
                ChatRequest& request) {
  auto list = body.read("tools", read_tool_list);
  ToolboxOptions options = list || format ? defaults.toolbox_options : defaults.toolbox->options();
  // Whoever asks for a format and names no tools wants the format.
  if (!list) list = format ? ToolList() : defaults.toolbox->list();
  Task task = read_tool_choice(body, std::move(list->tools));
  const char* blamed = "tools";
  if (format && task.expect != Expect::calls) {
    request.format_tool = format->tool.name;
    if (task.expect == Expect::prose) blamed = format->key;
    add_format(body, std::move(*format), request.decoding.guard, task);
  }
  request.decoding.expect = task.expect;
  list->tools = std::move(task.tools);
  options.calls = task.limits;
  request.tools = {std::move(*list), options, blamed};
}

}  // namespace needle::cli::serve
