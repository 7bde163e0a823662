#include "serve/chat_request.h"

#include <algorithm>

#include "serve/tool_choice.h"

namespace needle::cli::serve {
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

void read_sampling(Fields& body, ChatRequest& request) {
  const auto integer = [](const Json& value) { return value.as_integer(); };
  SamplingOptions& sampling = request.decoding.sampling;
  sampling.temperature = body.number("temperature", 0, 2).value_or(sampling.temperature);
  sampling.top_p = body.number("top_p", 0, 1).value_or(sampling.top_p);
  if (const auto top_k = body.read("top_k", integer)) {
    sampling.top_k = static_cast<std::size_t>(std::max<std::int64_t>(*top_k, 0));
    if (*top_k < 0) request.unread.emplace_back("top_k");
  }
  if (const auto seed = body.read("seed", integer))
    sampling.seed = static_cast<std::uint64_t>(*seed);
}

// llama.cpp's clients send -1 for none.
std::optional<std::size_t> token_ceiling(Fields& body, std::string_view key) {
  const Json* given = body.find(key);
  return given != nullptr && given->dump() == "-1" ? std::nullopt : body.count(key, 1);
}

// A client sends a decline back in the words that it got, and the model knows it as an empty list.
void restore_declines(ChatRequest& request) {
  for (chat::ChatHistory::Answered& turn : request.history.turns) {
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
  request.system = request.history.system.value_or(defaults.system);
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
  read_sampling(body, request);
  read_guard(body, decoding);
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
  ChatRequest request{.history = chat::read_history(body),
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
  ChatRequest request{.history = chat::read_input_items(body),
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

}  // namespace needle::cli::serve
