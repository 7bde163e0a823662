#include "serve/chat_request.h"

#include <algorithm>

namespace needle::cli::serve {
namespace {

// Clients often send these with the value that turns them off.
constexpr std::pair<const char*, const char*> kOnlyWhenOff[] = {{"n", "1"},
                                                                {"frequency_penalty", "0"},
                                                                {"presence_penalty", "0"},
                                                                {"logprobs", "false"},
                                                                {"top_logprobs", "0"},
                                                                {"logit_bias", "{}"},
                                                                {"stop", "[]"},
                                                                {"store", "false"},
                                                                {"modalities", R"(["text"])"},
                                                                {"service_tier", R"("auto")"}};

// These name things, and ask nothing of the answer. There is one model, whatever it is called.
constexpr const char* kLabels[] = {"model", "user", "metadata", "safety_identifier",
                                   "prompt_cache_key"};

DecodeOptions read_decoding(Fields& body, DecodeOptions options) {
  const std::optional<std::size_t> older = body.count("max_tokens", 1);
  const std::optional<std::size_t> newer = body.count("max_completion_tokens", 1);
  if (older && newer && older != newer)
    body.refuse("max_tokens", "differs from max_completion_tokens; give one of them");
  options.max_new_tokens = newer.value_or(older.value_or(options.max_new_tokens));

  SamplingOptions& sampling = options.sampling;
  sampling.temperature = body.number("temperature", 0, 2).value_or(sampling.temperature);
  sampling.top_p = body.number("top_p", 0, 1).value_or(sampling.top_p);
  sampling.top_k = body.count("top_k", 0).value_or(sampling.top_k);
  if (const auto seed = body.read("seed", [](const Json& value) { return value.as_integer(); }))
    sampling.seed = static_cast<std::uint64_t>(*seed);

  body.allow_only("reasoning_effort", R"("none")");
  if (body.find("reasoning_effort") != nullptr) options.think = Think::off;
  read_guard(body, options);
  options.grammar = true;  // tool_choice and response_format rest on it
  return options;
}

// What the model is shown, and what it has to do with it.
struct Task {
  std::vector<Tool> tools;
  CallLimits limits;
  Expect expect = Expect::automatic;
};

void keep_named_tool(Fields choice, std::vector<Tool>& tools) {
  choice.allow_only("type", R"("function")");
  Fields function = choice.object("function");
  const std::string name = function.text("name");
  std::erase_if(tools, [&](const Tool& tool) { return tool.name != name; });
  if (tools.empty())
    function.refuse("name",
                    fmt::format("found '{:.100}'; expected the name of one of the tools", name));
}

Task read_tool_choice(Fields& body, std::vector<Tool> tools) {
  const std::size_t most = body.flag("parallel_tool_calls").value_or(true) ? SIZE_MAX : 1;
  if (const Json* named = body.find("tool_choice"); named != nullptr && named->is_object()) {
    keep_named_tool(body.object("tool_choice"), tools);
    return {std::move(tools), {1, 1}, Expect::calls};
  }
  const std::string choice = body.optional_text("tool_choice").value_or("auto");
  if (choice == "required") {
    if (tools.empty()) body.refuse("tool_choice", "is required, and there are no tools");
    return {std::move(tools), {1, most}, Expect::calls};
  }
  if (choice != "auto" && choice != "none")
    body.refuse("tool_choice",
                fmt::format("found '{:.60}'; expected none, auto, required or a function", choice));
  const bool may_call = choice == "auto" && !tools.empty();
  return {std::move(tools), {0, most}, may_call ? Expect::automatic : Expect::prose};
}

Tool schema_tool(Fields format) {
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
  format.refuse_unread();
  return tool;
}

std::optional<Tool> read_format(Fields& body) {
  if (body.find("response_format") == nullptr) return std::nullopt;
  Fields format = body.object("response_format");
  const std::string type = format.text("type");
  std::optional<Tool> tool;
  if (type == "json_schema")
    tool = schema_tool(format.object("json_schema"));
  else if (type == "json_object")
    tool = tool_from_schema(Json::Object{{"type", "object"}});
  else if (type != "text")
    format.refuse("type",
                  fmt::format("found '{:.60}'; expected text, json_object or json_schema", type));
  format.refuse_unread();
  return tool;
}

// The answer must be a call: to the format's tool, or to another if tool_choice allows one.
void add_format(Fields& body, Tool format, Task& task) {
  if (task.expect == Expect::prose) task = {.limits = {.most = 1}};
  if (std::ranges::count(task.tools, format.name, &Tool::name) > 0)
    body.refuse("response_format",
                fmt::format("is named '{:.100}', and so is a tool", format.name));
  task.tools.push_back(std::move(format));
  task.limits.least = 1;
  task.expect = Expect::calls;
}

void read_streaming(Fields& body, ChatRequest& request) {
  request.streams = body.flag("stream").value_or(false);
  if (body.find("stream_options") == nullptr) return;
  Fields options = body.object("stream_options");
  request.streams_usage = options.flag("include_usage").value_or(false);
  options.allow_only("include_obfuscation", "false");
  options.refuse_unread();
}

}  // namespace

ChatRequest read_chat_request(const Defaults& defaults, const Json& json) {
  Fields body(json);
  ChatRequest request{.history = chat::read_history(body),
                      .decoding = read_decoding(body, defaults.decoding)};
  request.system = request.history.system.value_or(defaults.system);
  read_streaming(body, request);

  std::optional<Tool> format = read_format(body);
  auto list = body.read("tools", read_tool_list);
  ToolboxOptions options = list || format ? defaults.toolbox_options : defaults.toolbox->options();
  // Whoever asks for a format and names no tools wants the format.
  if (!list) list = format ? ToolList() : defaults.toolbox->list();
  Task task = read_tool_choice(body, std::move(list->tools));
  if (format && task.expect != Expect::calls) {
    request.format_tool = format->name;
    add_format(body, std::move(*format), task);
  }

  for (const auto& [key, value] : kOnlyWhenOff) body.allow_only(key, value);
  for (const char* label : kLabels) body.find(label);
  body.refuse_unread();

  request.decoding.expect = task.expect;
  const bool is_only_format = request.format_tool && task.tools.size() == 1;
  list->tools = std::move(task.tools);
  options.calls = task.limits;
  request.tools = {std::move(*list), options, is_only_format ? "response_format" : "tools"};
  return request;
}

}  // namespace needle::cli::serve
