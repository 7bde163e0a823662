#include "serve/chat_response.h"

#include <ctime>
#include <mutex>
#include <random>
#include <utility>

namespace needle::cli::serve {
namespace {

std::string new_id(std::string_view prefix) {
  static std::mutex mutex;
  static std::mt19937_64 random(std::random_device{}());
  const std::lock_guard lock(mutex);
  return fmt::format("{}{:016x}", prefix, random());
}

Json usage_of(const Reply& reply) {
  const std::size_t prompt = reply.prompt_tokens.value_or(0);
  return Json::Object{{"prompt_tokens", prompt},
                      {"completion_tokens", reply.token_ids.size()},
                      {"total_tokens", prompt + reply.token_ids.size()}};
}

Json tool_call_of(const Json& call) {
  return Json::Object{{"id", new_id("call_")},
                      {"type", "function"},
                      {"function", Json::Object{{"name", call.at("name")},
                                                {"arguments", call.at("arguments").dump()}}}};
}

Json::Array choice_of(const char* key, Json::Object message, Json finish_reason) {
  return {Json::Object{{"index", 0},
                       {key, std::move(message)},
                       {"logprobs", nullptr},
                       {"finish_reason", std::move(finish_reason)}}};
}

}  // namespace

void expect_answer(const Reply& reply) {
  if (reply.failure == Failure::context_overflow)
    throw HttpError(400, "context_length_exceeded", reply.error, "messages");
  if (reply.failure == Failure::bad_request) throw HttpError(400, "bad_request", reply.error);
  // Not a 5xx, which clients retry: they would get the same again.
  if (reply.failure == Failure::malformed) throw HttpError(422, "malformed", reply.error);
}

ChatResponse::ChatResponse(std::shared_ptr<const ChatRequest> request, std::string model)
    : request_(std::move(request)),
      model_(std::move(model)),
      id_(new_id("chatcmpl-")),
      created_(std::time(nullptr)) {}

ChatResponse::Outcome ChatResponse::outcome(const Reply& reply) const {
  Outcome out{.content = reply.prose};
  std::vector<const Json*> formatted;
  for (const Json& call : reply.calls) {
    if (call.at("name").as_string() == request_->format_tool)
      formatted.push_back(&call.at("arguments"));
    else
      out.tool_calls.push_back(tool_call_of(call));
  }
  const bool gives_format = out.tool_calls.empty() && !formatted.empty();
  if (gives_format) out.content = formatted.front()->dump();
  out.finish_reason = out.tool_calls.empty() ? "stop" : "tool_calls";
  if (reply.failure == Failure::truncated) out.finish_reason = "length";

  const Json envelope = reply.envelope();
  Json warnings = envelope.at("warnings");
  if (formatted.size() > (gives_format ? 1U : 0U))
    warnings.as_array().emplace_back(
        "an object in the response format came with other calls, and was dropped");
  out.report = Json::Object{};
  for (const char* key :
       {"confidence", "validation", "suppressed_calls", "withheld", "tools_offered"})
    out.report.set(key, envelope.at(key));
  out.report.set("warnings", std::move(warnings));
  return out;
}

Json ChatResponse::with_choices(Json::Array choices) const {
  return Json::Object{{"id", id_},
                      {"object", request_->streams ? "chat.completion.chunk" : "chat.completion"},
                      {"created", created_},
                      {"model", model_},
                      {"choices", std::move(choices)}};
}

Json ChatResponse::whole(const Reply& reply) const {
  Outcome out = outcome(reply);
  const bool only_calls = out.content.empty() && !out.tool_calls.empty();
  Json::Object message{{"role", "assistant"},
                       {"content", only_calls ? Json() : Json(out.content)},
                       {"refusal", nullptr}};
  if (!reply.reasoning.value_or("").empty())
    message.push_back({"reasoning_content", reply.reasoning});
  if (!out.tool_calls.empty()) message.push_back({"tool_calls", std::move(out.tool_calls)});
  Json response = with_choices(choice_of("message", std::move(message), out.finish_reason));
  response.set("usage", usage_of(reply));
  response.set("needle", std::move(out.report));
  return response;
}

Json ChatResponse::chunk(Json::Object delta, Json finish_reason) const {
  return with_choices(choice_of("delta", std::move(delta), std::move(finish_reason)));
}

std::string ChatResponse::first_event() {
  return std::exchange(has_begun_, true) ? "" : event_of(chunk({{"role", "assistant"}}));
}

std::string ChatResponse::text_events(Part part, std::string_view text) {
  std::string events = first_event();
  if (part != Part::prose && part != Part::reasoning) return events;
  const std::string ready = (part == Part::prose ? prose_ : reasoning_).pass(text);
  if (!ready.empty())
    events += event_of(chunk({{part == Part::prose ? "content" : "reasoning_content", ready}}));
  return events;
}

std::string ChatResponse::last_events(const Reply& reply) {
  Outcome out = outcome(reply);
  std::string events = first_event();
  if (reply.prose.empty() && out.tool_calls.empty())
    events += event_of(chunk({{"content", out.content}}));
  for (std::size_t i = 0; i < out.tool_calls.size(); ++i) {
    out.tool_calls[i].set("index", i);
    events += event_of(chunk({{"tool_calls", Json::Array(1, out.tool_calls[i])}}));
  }
  Json last = chunk({}, out.finish_reason);
  last.set("needle", std::move(out.report));
  events += event_of(last);
  if (request_->streams_usage) {
    Json totals = with_choices({});
    totals.set("usage", usage_of(reply));
    events += event_of(totals);
  }
  return events + "data: [DONE]\n\n";
}

std::string ChatResponse::Trimmer::pass(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  held_ += text;
  if (!has_started_) held_.erase(0, held_.find_first_not_of(kSpace));
  std::string ready = held_.substr(0, held_.find_last_not_of(kSpace) + 1);
  held_.erase(0, ready.size());
  has_started_ = has_started_ || !ready.empty();
  return ready;
}

}  // namespace needle::cli::serve
