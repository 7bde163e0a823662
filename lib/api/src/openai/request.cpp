#include <algorithm>
#include <set>

#include "needle/api/openai.h"

namespace needle::api {
namespace {

constexpr std::size_t kMostStops = 64;
constexpr std::size_t kMostStopBytes = 1024;
constexpr std::size_t kMostTopLogprobs = 20;

// Clients often send these with the value that turns them off, which is worth no warning.
constexpr std::pair<const char*, const char*> kOffValues[] = {
    {"frequency_penalty", "0"}, {"presence_penalty", "0"},     {"logit_bias", "{}"},
    {"store", "false"},         {"service_tier", R"("auto")"}, {"truncation", R"("auto")"}};

// These name things, and ask nothing of the answer. There is one model, whatever it is called.
constexpr const char* kLabels[] = {"model", "user", "metadata", "safety_identifier",
                                   "prompt_cache_key"};

struct ResponseFormat {
  Tool tool;        // that stands for it
  const char* key;  // in the body
  bool has_schema;
};

struct ToolChoice {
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

ToolChoice read_tool_choice(Fields& body, std::vector<Tool> tools) {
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
void add_format(const Fields& body, ResponseFormat format, Guard guard, ToolChoice& choice) {
  if (choice.expect == Expect::prose) choice = {.limits = {.most = 1}};
  if (std::ranges::count(choice.tools, format.tool.name, &Tool::name) > 0)
    body.refuse(format.key, fmt::format("is named '{:.100}', and so is a tool", format.tool.name));
  choice.tools.push_back(std::move(format.tool));
  choice.limits.least = format.has_schema && guard != Guard::off ? 0 : 1;
  choice.expect = Expect::calls;
}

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
  ToolChoice choice = read_tool_choice(body, std::move(list->tools));
  if (format && choice.expect != Expect::calls) {
    request.format_tool = format->tool.name;
    if (choice.expect == Expect::prose) request.tools_key = format->key;
    add_format(body, std::move(*format), request.decoding.guard, choice);
  }
  request.decoding.expect = choice.expect;
  list->tools = std::move(choice.tools);
  options.calls = choice.limits;
  request.tools = {std::move(*list), options};
}

std::vector<std::string> stops_in(const Json& value) {
  std::vector<std::string> stops;
  for (const Json& stop : value.is_array() ? value.as_array() : Json::Array(1, value)) {
    if (stop.as_string().size() > kMostStopBytes)
      fail("found {} bytes in one; the limit is {}", stop.as_string().size(), kMostStopBytes);
    if (!stop.as_string().empty()) stops.push_back(stop.as_string());
  }
  if (stops.size() > kMostStops) fail("found {}; the limit is {}", stops.size(), kMostStops);
  return stops;
}

// The settings that these APIs have, and ours that they lack. The token ceiling has other names
// here.
void read_turn(Fields& body, ChatRequest& request) {
  body.number("temperature", 0, 2);
  // Some clients turn top_k off with -1.
  const bool is_top_k_off =
      body.read("top_k", [](const Json& k) { return k.as_integer() < 0; }).value_or(false);
  request.decoding = read_turn_settings(body, request.decoding,
                                        {"grammar", "max_new_tokens", is_top_k_off ? "top_k" : ""});
  if (!is_top_k_off) return;
  request.decoding.sampling.top_k = 0;
  request.unread.emplace_back("top_k");
}

// llama.cpp's clients send -1 for none.
std::optional<std::size_t> token_ceiling(Fields& body, std::string_view key) {
  const Json* given = body.find(key);
  return given != nullptr && given->dump() == "-1" ? std::nullopt : body.count(key, 1);
}

// A client sends a decline back in the words that it got, and the model knows it as an empty list.
void restore_declines(ChatRequest& request) {
  for (Messages::Answered& turn : request.history.turns) {
    if (!turn.calls.empty() || turn.input.is_tool_result || turn.prose != request.decline_text)
      continue;
    turn.prose.clear();
    turn.calls = "[]";
  }
}

// What the two routes have in common. It comes last, and notes the keys that nothing has read.
void read_the_rest(Fields& body, const Defaults& defaults, std::optional<ResponseFormat> format,
                   ChatRequest& request) {
  restore_declines(request);
  request.system = defaults.system_for(request.history.system);
  request.streams = body.flag("stream").value_or(false);
  if (body.find("stream_options") != nullptr) {
    Fields options = body.object("stream_options");
    request.streams_usage = options.flag("include_usage").value_or(false);
    options.skip_if("include_obfuscation", "false");
    request.note_unread(options);
  }

  DecodeOptions& decoding = request.decoding;
  decoding.grammar = true;  // tool_choice and the response format rest on it
  decoding.stop = body.read("stop", stops_in).value_or(decoding.stop);
  decoding.top_logprobs = body.count("top_logprobs", 0).value_or(0);
  if (decoding.top_logprobs > kMostTopLogprobs)
    body.refuse("top_logprobs",
                fmt::format("found {}; the limit is {}", decoding.top_logprobs, kMostTopLogprobs));
  request.wants_logprobs = request.wants_logprobs || decoding.top_logprobs > 0;
  read_turn(body, request);
  decoding = defaults.decoding_for(decoding);
  read_tools(body, defaults, std::move(format), request);

  for (const auto& [key, value] : kOffValues) body.skip_if(key, value);
  for (const char* label : kLabels) body.find(label);
  request.note_unread(body);
}

}  // namespace

void ChatRequest::note_unread(const Fields& object) {
  for (std::string& path : object.unread()) unread.push_back(std::move(path));
}

ChatRequest read_chat_request(const Defaults& defaults, const Json& json) {
  Fields body(json);
  ChatRequest request{.history = read_history(body),
                      .history_key = "messages",
                      .decline_text = defaults.decline_text.value_or(""),
                      .decoding = defaults.decoding};
  body.allow_only("n", "1");
  body.allow_only("modalities", R"(["text"])");
  for (const auto& [older, off] : {std::pair{"functions", "[]"}, {"function_call", R"("none")"}})
    if (const Json* given = body.find(older); given != nullptr && given->dump() != off)
      body.refuse(older, "is not supported; use tools and tool_choice", "unsupported_parameter");

  const std::optional<std::size_t> older = token_ceiling(body, "max_tokens");
  const std::optional<std::size_t> newer = token_ceiling(body, "max_completion_tokens");
  if (older && newer && older != newer)
    body.refuse("max_tokens", "differs from max_completion_tokens; give one of them");
  request.decoding.max_new_tokens =
      newer.value_or(older.value_or(defaults.decoding.max_new_tokens));
  request.wants_logprobs = body.flag("logprobs").value_or(false);
  // The model reasons or does not, so the only effort that it can honour is none.
  if (const auto effort = body.optional_text("reasoning_effort"); effort == "none")
    request.decoding.think = Think::off;
  else if (effort)
    request.unread.emplace_back("reasoning_effort");

  std::optional<ResponseFormat> format;
  if (body.find("response_format") != nullptr)
    format = read_format(body.object("response_format"), "response_format", request);
  read_the_rest(body, defaults, std::move(format), request);
  return request;
}

ChatRequest read_responses_request(const Defaults& defaults, const Json& json) {
  Fields body(json);
  for (const char* key : {"previous_response_id", "conversation", "prompt"})
    if (body.find(key) != nullptr)
      body.refuse(key, "this server stores nothing; send the whole conversation as input",
                  "unsupported_parameter");
  body.allow_only("background", "false");
  ChatRequest request{.history = read_input_items(body),
                      .history_key = "input",
                      .decline_text = defaults.decline_text.value_or(kUsualDeclineText),
                      .decoding = defaults.decoding};
  request.decoding.max_new_tokens =
      token_ceiling(body, "max_output_tokens").value_or(defaults.decoding.max_new_tokens);
  body.read("include", [&](const Json& wanted) {
    for (const Json& name : wanted.as_array()) {
      if (name.as_string() == "message.output_text.logprobs")
        request.wants_logprobs = true;
      else
        request.unread.push_back(fmt::format("include: {:.100}", name.as_string()));
    }
    return true;
  });
  // "reasoning" stays unread. The Agents SDK asks for no effort unless told otherwise, and without
  // its few words of reasoning the model makes worse calls.
  std::optional<ResponseFormat> format;
  if (body.find("text") != nullptr) {
    Fields text = body.object("text");
    if (text.find("format") != nullptr)
      format = read_format(text.object("format"), "text.format", request);
    request.note_unread(text);
  }
  read_the_rest(body, defaults, std::move(format), request);

  const auto echo = [&](const char* key, const Json& otherwise) {
    const Json* given = body.find(key);
    request.echo.push_back({key, given != nullptr ? *given : otherwise});
  };
  echo("instructions", nullptr);
  echo("max_output_tokens", nullptr);
  echo("metadata", Json::Object{});
  echo("parallel_tool_calls", true);
  echo("temperature", request.decoding.sampling.temperature);
  echo("text", Json::Object{{"format", Json::Object{{"type", "text"}}}});
  echo("tool_choice", "auto");
  echo("tools", Json::Array{});
  echo("top_p", request.decoding.sampling.top_p);
  return request;
}

}  // namespace needle::api
