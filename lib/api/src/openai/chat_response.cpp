// Replies, in the shapes of OpenAI's chat completions.
#include <ctime>
#include <utility>

#include "openai/message.h"

namespace needle::api {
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

class ChatResponse final : public Response {
 public:
  ChatResponse(std::shared_ptr<const ChatRequest> request, std::string model_name,
               const LanguageModel& model);

  Json whole(const Reply& reply) override;
  std::string text_events(Part part, std::string_view text) override;
  std::string last_events(const Reply& reply) override;

 private:
  std::string first_event();  // once, and then nothing
  Json with_choices(Json::Array choices) const;
  Json chunk(Json::Object delta) const;
  Json last_choice(const char* key, Json::Object message, const Reply& reply,
                   Message& answer) const;

  std::shared_ptr<const ChatRequest> request_;
  std::string model_name_;
  const LanguageModel& model_;
  std::string id_;
  std::int64_t created_;
  bool has_begun_ = false;
  Trimmer reasoning_;
  Trimmer prose_;
};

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
                               Message& answer) const {
  Json choice = choice_of(key, std::move(message));
  const char* whole_reason = answer.calls.empty() ? "stop" : "tool_calls";
  choice.set("finish_reason", answer.is_cut_short ? "length" : whole_reason);
  if (request_->wants_logprobs)
    choice.set("logprobs",
               Json::Object{{"content", logprobs_of(reply, model_)}, {"refusal", nullptr}});
  Json response = with_choices(Json::Array(1, choice));
  response.set("needle", std::move(answer.report));
  return response;
}

Json ChatResponse::whole(const Reply& reply) {
  Message answer(*request_, reply);
  const bool has_no_content = answer.content.empty() && (!answer.calls.empty() || answer.refusal);
  Json::Object message{{"role", "assistant"},
                       {"content", has_no_content ? Json() : Json(answer.content)},
                       {"refusal", answer.refusal}};
  if (!reply.reasoning.value_or("").empty())
    message.push_back({"reasoning_content", reply.reasoning});
  Json::Array calls;
  for (const Json& call : answer.calls) calls.push_back(tool_call_of(call));
  if (!calls.empty()) message.push_back({"tool_calls", std::move(calls)});
  Json response = last_choice("message", std::move(message), reply, answer);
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
  Message answer(*request_, reply);
  std::string events = first_event();
  if (answer.refusal)
    events += event_of(chunk({{"refusal", answer.refusal}}));
  else if (reply.prose.empty() && answer.calls.empty())
    events += event_of(chunk({{"content", answer.content}}));
  for (std::size_t i = 0; i < answer.calls.size(); ++i) {
    Json call = tool_call_of(answer.calls[i]);
    call.set("index", i);
    events += event_of(chunk({{"tool_calls", Json::Array(1, call)}}));
  }
  events += event_of(last_choice("delta", {}, reply, answer));
  if (request_->streams_usage) {
    Json totals = with_choices({});
    totals.set("usage", chat_usage_of(reply));
    events += event_of(totals);
  }
  return events + "data: [DONE]\n\n";
}

}  // namespace

std::unique_ptr<Response> chat_response(std::shared_ptr<const ChatRequest> request,
                                        std::string model_name, const LanguageModel& model) {
  return std::make_unique<ChatResponse>(std::move(request), std::move(model_name), model);
}

}  // namespace needle::api
