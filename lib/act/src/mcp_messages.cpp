#include "needle/act/mcp_messages.h"

#include "needle/formats/error.h"

namespace needle::act {
namespace {

const std::string& text_at(const Json& object, std::string_view key) {
  const Json& value = object.at(key);
  if (!value.is_string()) fail("{}: found {}; expected a string", key, value.type_name());
  return value.as_string();
}

Json value_or_null(const Json& object, std::string_view key) {
  const Json* value = object.find(key);
  return value != nullptr ? *value : Json();
}

RpcMessage read_rpc_message(const Json& message) {
  using Kind = RpcMessage::Kind;
  if (text_at(message, "jsonrpc") != "2.0") fail("jsonrpc: expected \"2.0\"");
  const Json id = value_or_null(message, "id");
  if (!id.is_null() && !id.is_string() && !id.is_number())
    fail("id: found {}; expected a string or a number", id.type_name());
  if (message.given("method") != nullptr)
    return {id.is_null() ? Kind::notification : Kind::request, id, text_at(message, "method"),
            value_or_null(message, "params")};
  if (const Json* error = message.given("error"))
    return {Kind::error, id,
            fmt::format("{} (code {})", text_at(*error, "message"), error->at("code").dump())};
  if (id.is_null()) fail("has neither a method nor an id");
  return {Kind::result, id, "", message.at("result")};
}

// Empty for an image, a sound or a binary resource.
std::optional<std::string> text_of_block(const Json& block) {
  const std::string& type = text_at(block, "type");
  if (type == "text") return text_at(block, "text");
  if (type == "resource_link") return text_at(block, "uri");
  if (type == "resource" && block.at("resource").given("text") != nullptr)
    return text_at(block.at("resource"), "text");
  return std::nullopt;
}

std::string text_of_content(const Json& content, std::vector<std::string>& warnings) {
  std::string text;
  std::size_t left_out = 0;
  for (const Json& block : content.as_array()) {
    const std::optional<std::string> part = text_of_block(block);
    if (!part) ++left_out;
    if (!text.empty()) text += '\n';
    text += part ? *part : fmt::format("[{:.40}]", text_at(block, "type"));
  }
  if (left_out > 0)
    warnings.push_back(fmt::format(
        "the model reads only text, so it gets just the type of {} of the result's parts",
        left_out));
  return text;
}

}  // namespace

std::vector<RpcMessage> read_rpc_line(std::string_view line) {
  const Json json = Json::parse(line);
  if (!json.is_array()) return {read_rpc_message(json)};
  if (json.as_array().empty()) fail("is an empty array; expected a message");
  std::vector<RpcMessage> messages;
  for (const Json& each : json.as_array()) messages.push_back(read_rpc_message(each));
  return messages;
}

ToolPage read_tool_page(const Json& result) {
  const Json& tools = result.at("tools");
  ToolPage page{within("tools", [&] { return tools.as_array(); })};
  if (result.given("nextCursor") != nullptr) page.next_cursor = text_at(result, "nextCursor");
  return page;
}

Result read_call_result(const Json& result, std::vector<std::string>& warnings) {
  if (result.given("resultType") != nullptr && text_at(result, "resultType") != "complete")
    fail("resultType: found '{:.60}'; expected complete", text_at(result, "resultType"));
  const Json* structured = result.given("structuredContent");
  std::string text;
  if (structured == nullptr || result.given("content") != nullptr) {
    const Json& content = result.at("content");
    text = within("content", [&] { return text_of_content(content, warnings); });
  }
  const Json* flag = result.given("isError");
  const bool failed = flag != nullptr && within("isError", [&] { return flag->as_bool(); });
  // The text beside structured content repeats it, except in an error, which it explains.
  if (structured != nullptr && (!failed || text.empty())) text = structured->dump();
  if (text.size() > kMaxResultBytes) fail("is longer than the limit of {} bytes", kMaxResultBytes);
  if (failed) return Result::failure(text.empty() ? "the tool failed" : text);
  return Result::from_text(text);
}

}  // namespace needle::act
