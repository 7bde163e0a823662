#include "serve/chat_response.h"

#include <ctime>
#include <utility>

namespace needle::cli::serve {
namespace {

Json chat_usage_of(const Reply& reply) {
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

Json choice_of(const char* key, Json::Object message) {
  return Json::Object{
      {"index", 0}, {key, std::move(message)}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
}

}  // namespace

ChatResponse::ChatResponse(std::shared_ptr<const ChatRequest> request, std::string model_name,
                           const LanguageModel& model)
    : request_(std::move(request)),
      model_name_(std::move(model_name)),
      model_(model),
      id_(new_id("chatcmpl-")),
      created_(std::time(nullptr)) {}

Json ChatResponse::with_choices(Json::Array choices) const {
  return Json::Object{{"id", id_},
                      {"object", request_->streams ? "chat.completion.chunk" : "chat.completion"},
                      {"created", created_},
                      {"model", model_name_},
                      {"choices", std::move(choices)}};
}

// The response or the chunk that has the finish reason.
Json ChatResponse::last_choice(const char* key, Json::Object message, const Reply& reply,
                               Outcome& outcome) const {
  Json choice = choice_of(key, std::move(message));
  const char* whole_reason = outcome.calls.empty() ? "stop" : "tool_calls";
  choice.set("finish_reason", outcome.is_cut_short ? "length" : whole_reason);
  if (request_->wants_logprobs)
    choice.set("logprobs",
               Json::Object{{"content", logprobs_of(reply, model_)}, {"refusal", nullptr}});
  Json response = with_choices(Json::Array(1, choice));
  response.set("needle", std::move(outcome.report));
  return response;
}

Json ChatResponse::whole(const Reply& reply) const {
  Outcome outcome(*request_, reply);
  const bool has_no_content =
      outcome.content.empty() && (!outcome.calls.empty() || outcome.refusal);
  Json::Object message{{"role", "assistant"},
                       {"content", has_no_content ? Json() : Json(outcome.content)},
                       {"refusal", outcome.refusal}};
  if (!reply.reasoning.value_or("").empty())
    message.push_back({"reasoning_content", reply.reasoning});
  Json::Array calls;
  for (const Json& call : outcome.calls) calls.push_back(tool_call_of(call));
  if (!calls.empty()) message.push_back({"tool_calls", std::move(calls)});
  Json response = last_choice("message", std::move(message), reply, outcome);
  response.set("usage", chat_usage_of(reply));
  return response;
}

Json ChatResponse::chunk(Json::Object delta) const {
  return with_choices(Json::Array(1, choice_of("delta", std::move(delta))));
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
  Outcome outcome(*request_, reply);
  std::string events = first_event();
  if (outcome.refusal)
    events += event_of(chunk({{"refusal", outcome.refusal}}));
  else if (reply.prose.empty() && outcome.calls.empty())
    events += event_of(chunk({{"content", outcome.content}}));
  for (std::size_t i = 0; i < outcome.calls.size(); ++i) {
    Json call = tool_call_of(outcome.calls[i]);
    call.set("index", i);
    events += event_of(chunk({{"tool_calls", Json::Array(1, call)}}));
  }
  events += event_of(last_choice("delta", {}, reply, outcome));
  if (request_->streams_usage) {
    Json totals = with_choices({});
    totals.set("usage", chat_usage_of(reply));
    events += event_of(totals);
  }
  return events + "data: [DONE]\n\n";
}

}  // namespace needle::cli::serve
