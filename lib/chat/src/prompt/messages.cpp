#include "needle/chat/prompt/messages.h"

#include <algorithm>

#include "prompt/history_builder.h"

namespace needle::chat {
namespace {

bool is_content_part(const Json& value) {
  constexpr std::string_view kTypes[] = {"text",        "input_text",  "output_text", "image_url",
                                         "input_image", "input_audio", "input_file"};
  const Json* type = value.find("type");
  return type != nullptr && type->is_string() && std::ranges::count(kTypes, type->as_string()) != 0;
}

// Some clients send a tool's result as JSON, and not as its text.
std::optional<std::string> result_in(Fields& message, std::string_view key) {
  const Json* result = message.find(key);
  if (result == nullptr) return std::nullopt;
  const bool has_parts = result->is_array() && !result->as_array().empty() &&
                         std::ranges::all_of(result->as_array(), is_content_part);
  return result->is_string() || has_parts ? text_in(message, key) : result->dump();
}

void read_answer(HistoryBuilder& builder, Fields& message) {
  for (const char* key : {"function_call", "audio"}) message.allow_only(key, "null");
  ChatHistory::Answered& answer = builder.answer();
  if (const auto reasoning = message.optional_text("reasoning_content"))
    answer.reasoning = *reasoning;
  if (message.find("content") != nullptr) append_line(answer.prose, text_in(message, "content"));
  if (message.find("tool_calls") == nullptr) return;
  for (Fields& call : message.objects("tool_calls")) {
    call.allow_only("type", R"("function")");
    Fields function = call.object("function");
    builder.add_call(call.optional_text("id").value_or(""), function);
  }
}

void read_message(HistoryBuilder& builder, Fields& message) {
  const std::string role = message.text("role");
  if (role == "system" || role == "developer")
    builder.add_system(message.find("content") != nullptr ? text_in(message, "content") : "");
  else if (role == "user")
    builder.add_request(message, text_in(message, "content"));
  else if (role == "assistant")
    read_answer(builder, message);
  else if (role == "tool")
    builder.add_result(message, message.optional_text("tool_call_id").value_or(""),
                       result_in(message, "content"));
  else
    message.refuse(
        "role",
        fmt::format("found '{:.60}'; expected system, developer, user, assistant or tool", role));
}

// An answer is several items in a row: its reasoning, its message and each of its calls.
void read_item(HistoryBuilder& builder, Fields& item) {
  const std::string type = item.optional_text("type").value_or("message");
  const auto call_id = [&] { return item.optional_text("call_id").value_or(""); };
  if (type == "message") {
    read_message(builder, item);
  } else if (type == "function_call") {
    builder.add_call(call_id(), item);
  } else if (type == "function_call_output") {
    builder.add_result(item, call_id(), result_in(item, "output"));
  } else if (type == "reasoning") {
    if (item.find("content") != nullptr) builder.answer().reasoning = text_in(item, "content");
  } else if (type == "item_reference") {
    builder.warn(item.place(),
                 "refers to a stored item, and was left out; this server stores nothing");
  } else {
    builder.warn(item.place(), "is of a type that the model cannot be shown, and was left out");
  }
}

ChatHistory with_request(ChatHistory history, const Fields& body, std::string_view key) {
  if (history.input.text.empty()) body.refuse(key, "the last user message is empty");
  return history;
}

}  // namespace

ChatHistory read_messages(Fields& body, std::span<Fields> messages) {
  HistoryBuilder builder;
  for (Fields& message : messages) {
    read_message(builder, message);
    builder.end_answer();
  }
  return builder.finish(body, "messages");
}

ChatHistory read_history(Fields& body) {
  std::vector<Fields> messages = body.objects("messages");
  return with_request(read_messages(body, messages), body, "messages");
}

ChatHistory read_input_items(Fields& body) {
  HistoryBuilder builder;
  if (const auto instructions = body.optional_text("instructions"))
    builder.add_system(*instructions);
  if (const Json* input = body.find("input"); input != nullptr && input->is_string())
    builder.add_request(body, input->as_string());
  else
    for (Fields& item : body.objects("input")) read_item(builder, item);
  return with_request(builder.finish(body, "input"), body, "input");
}

}  // namespace needle::chat
