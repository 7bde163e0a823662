// Replies, in the shapes of OpenAI's Responses API: a list of items, and the events that build it.
#include <algorithm>
#include <ctime>
#include <utility>

#include "openai/message.h"

namespace needle::api {
namespace {

Json usage_of(const Reply& reply, const LanguageModel& model) {
  const std::vector<TokenId>& ids = reply.token_ids;
  const std::size_t input = reply.prompt_tokens.value_or(0);
  const auto reasoning =
      reply.reasoning ? std::ranges::find(ids, model.markers().think_end) - ids.begin() : 0;
  return Json::Object{{"input_tokens", input},
                      {"input_tokens_details", Json::Object{{"cached_tokens", reply.cached_tokens},
                                                            {"cache_write_tokens", 0}}},
                      {"output_tokens", ids.size()},
                      {"output_tokens_details", Json::Object{{"reasoning_tokens", reasoning}}},
                      {"total_tokens", input + ids.size()}};
}

class ItemResponse final : public Response {
 public:
  ItemResponse(std::shared_ptr<const ChatRequest> request, std::string model_name,
               const LanguageModel& model);

  Json whole(const Reply& reply) override;
  std::string text_events(Part part, std::string_view text) override;
  std::string last_events(const Reply& reply) override;

 private:
  // An item with one part of text. The names are the API's.
  struct TextKind {
    const char* part;  // the part's type, and the middle of its events' names
    const char* key;   // of the text
  };
  static constexpr TextKind kReasoning{"reasoning_text", "text"};
  static constexpr TextKind kProse{"output_text", "text"};
  static constexpr TextKind kRefusal{"refusal", "refusal"};

  struct OpenText {
    const TextKind* kind;
    std::string id;
    std::string text;
  };

  void begin();
  void add_text(const TextKind& kind, const std::string& text);
  void end_text(const Json::Array& logprobs = {}, const char* status = "completed");
  void add_call(const Json& call);
  Json finish(const Reply& reply);

  Json response(const char* status) const;
  void emit(const std::string& name, Json::Object fields);
  void emit_item(const char* name, Json item);
  void emit_part(const OpenText& open, const std::string& name, Json::Object fields);
  static Json part_of(const OpenText& open, const Json::Array& logprobs);
  static Json item_of(const OpenText& open, Json::Array parts, const char* status);

  std::shared_ptr<const ChatRequest> request_;
  std::string model_name_;
  const LanguageModel& model_;
  std::string id_;
  std::int64_t created_;
  Trimmer reasoning_;
  Trimmer prose_;

  Json::Array output_;  // the finished items
  std::optional<OpenText> open_;
  std::size_t event_count_ = 0;
  std::string events_;  // not yet returned
};

ItemResponse::ItemResponse(std::shared_ptr<const ChatRequest> request, std::string model_name,
                           const LanguageModel& model)
    : request_(std::move(request)),
      model_name_(std::move(model_name)),
      model_(model),
      id_(new_id("resp_")),
      created_(std::time(nullptr)) {}

Json ItemResponse::whole(const Reply& reply) {
  add_text(kReasoning, reply.reasoning.value_or(""));
  add_text(kProse, reply.prose);
  return finish(reply);
}

std::string ItemResponse::text_events(Part part, std::string_view text) {
  begin();
  if (part == Part::reasoning) add_text(kReasoning, reasoning_.pass(text));
  if (part == Part::prose) add_text(kProse, prose_.pass(text));
  return std::exchange(events_, {});
}

std::string ItemResponse::last_events(const Reply& reply) {
  begin();
  const Json last = finish(reply);
  emit(last.at("status").as_string(), {{"response", last}});
  return std::exchange(events_, {});
}

void ItemResponse::begin() {
  if (event_count_ > 0) return;
  for (const char* name : {"created", "in_progress"})
    emit(name, {{"response", response("in_progress")}});
}

// Adds what comes after the reasoning and the prose, and returns the whole response.
Json ItemResponse::finish(const Reply& reply) {
  Message answer(*request_, reply);
  if (answer.refusal)
    add_text(kRefusal, *answer.refusal);
  else if (reply.prose.empty())
    add_text(kProse, answer.content);
  const char* status = answer.is_cut_short ? "incomplete" : "completed";
  end_text(request_->wants_logprobs ? logprobs_of(reply, model_) : Json::Array(), status);
  for (const Json& call : answer.calls) add_call(call);

  Json last = response(status);
  if (answer.is_cut_short)
    last.set("incomplete_details", Json::Object{{"reason", "max_output_tokens"}});
  last.set("usage", usage_of(reply, model_));
  last.set("needle", std::move(answer.report));
  return last;
}

void ItemResponse::add_text(const TextKind& kind, const std::string& text) {
  if (text.empty()) return;
  if (!open_ || open_->kind != &kind) {
    end_text();
    open_ = OpenText{&kind, new_id(&kind == &kReasoning ? "rs_" : "msg_")};
    emit_item("added", item_of(*open_, {}, "in_progress"));
    emit_part(*open_, "content_part.added", {{"part", part_of(*open_, {})}});
  }
  open_->text += text;
  Json::Object delta{{"delta", text}};
  if (&kind == &kProse) delta.push_back({"logprobs", Json::Array()});
  emit_part(*open_, fmt::format("{}.delta", kind.part), std::move(delta));
}

void ItemResponse::end_text(const Json::Array& logprobs, const char* status) {
  if (!open_) return;
  const OpenText open = std::move(*open_);
  open_.reset();
  Json::Object done{{open.kind->key, open.text}};
  if (open.kind == &kProse) done.push_back({"logprobs", logprobs});
  emit_part(open, fmt::format("{}.done", open.kind->part), std::move(done));
  const Json part = part_of(open, logprobs);
  emit_part(open, "content_part.done", {{"part", part}});
  Json item = item_of(open, Json::Array(1, part), status);
  emit_item("done", item);
  output_.push_back(std::move(item));
}

void ItemResponse::add_call(const Json& call) {
  const std::string id = new_id("fc_");
  const std::string arguments = call.at("arguments").dump();
  Json item = Json::Object{{"id", id},
                           {"type", "function_call"},
                           {"status", "in_progress"},
                           {"call_id", new_id("call_")},
                           {"name", call.at("name")},
                           {"arguments", ""}};
  // A client that groups its tools finds this one by both names.
  const std::vector<Tool>& tools = request_->tools.list.tools;
  const auto tool = std::ranges::find(tools, call.at("name").as_string(), &Tool::name);
  if (tool != tools.end() && tool->origin) {
    item.set("name", tool->origin->name);
    item.set("namespace", tool->origin->group);
  }
  emit_item("added", item);
  emit("function_call_arguments.delta",
       {{"item_id", id}, {"output_index", output_.size()}, {"delta", arguments}});
  emit("function_call_arguments.done", {{"item_id", id},
                                        {"output_index", output_.size()},
                                        {"name", item.at("name")},
                                        {"arguments", arguments}});
  item.set("status", "completed");
  item.set("arguments", arguments);
  emit_item("done", item);
  output_.push_back(std::move(item));
}

Json ItemResponse::part_of(const OpenText& open, const Json::Array& logprobs) {
  Json part = Json::Object{{"type", open.kind->part}, {open.kind->key, open.text}};
  if (open.kind != &kProse) return part;
  part.set("annotations", Json::Array());
  part.set("logprobs", logprobs);
  return part;
}

Json ItemResponse::item_of(const OpenText& open, Json::Array parts, const char* status) {
  if (open.kind == &kReasoning)
    return Json::Object{{"id", open.id},
                        {"type", "reasoning"},
                        {"summary", Json::Array()},
                        {"content", std::move(parts)}};
  return Json::Object{{"id", open.id},
                      {"type", "message"},
                      {"role", "assistant"},
                      {"status", status},
                      {"content", std::move(parts)}};
}

Json ItemResponse::response(const char* status) const {
  Json::Object fields{{"id", id_},
                      {"object", "response"},
                      {"created_at", created_},
                      {"model", model_name_},
                      {"status", status},
                      {"error", nullptr},
                      {"incomplete_details", nullptr},
                      {"output", output_},
                      {"previous_response_id", nullptr},
                      {"store", false},
                      {"usage", nullptr}};
  fields.insert(fields.end(), request_->echo.begin(), request_->echo.end());
  return fields;
}

void ItemResponse::emit(const std::string& name, Json::Object fields) {
  if (!request_->streams) return;
  const std::string type = "response." + name;
  fields.insert(fields.begin(), {{"type", type}, {"sequence_number", event_count_++}});
  events_ += fmt::format("event: {}\n{}", type, event_of(std::move(fields)));
}

void ItemResponse::emit_item(const char* name, Json item) {
  emit(fmt::format("output_item.{}", name),
       {{"output_index", output_.size()}, {"item", std::move(item)}});
}

void ItemResponse::emit_part(const OpenText& open, const std::string& name, Json::Object fields) {
  fields.insert(fields.begin(),
                {{"item_id", open.id}, {"output_index", output_.size()}, {"content_index", 0}});
  emit(name, std::move(fields));
}

}  // namespace

std::unique_ptr<Response> item_response(std::shared_ptr<const ChatRequest> request,
                                        std::string model_name, const LanguageModel& model) {
  return std::make_unique<ItemResponse>(std::move(request), std::move(model_name), model);
}

}  // namespace needle::api
