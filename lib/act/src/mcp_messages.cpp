#include "needle/act/mcp_messages.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "needle/api/loose_json.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/unicode.h"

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

// Whatever the order of keys and the spelling of numbers.
bool same_value(const Json& a, const Json& b) {
  if (a.is_number() && b.is_number())
    return std::strtod(a.number_spelling().c_str(), nullptr) ==
           std::strtod(b.number_spelling().c_str(), nullptr);
  if (a.is_array() && b.is_array())
    return std::ranges::equal(a.as_array(), b.as_array(), same_value);
  if (!a.is_object() || !b.is_object())
    return a.type_name() == b.type_name() && a.dump() == b.dump();
  const auto by_key = [](const Json& object) {
    std::map<std::string_view, const Json*> members;
    for (const Json::Member& member : object.as_object()) members[member.key] = &member.value;
    return members;
  };
  return std::ranges::equal(by_key(a), by_key(b), [](const auto& x, const auto& y) {
    return x.first == y.first && same_value(*x.second, *y.second);
  });
}

bool spells(const std::string& text, const Json& value) {
  if (value.is_string() && trimmed(value.as_string()) == trimmed(text)) return true;
  try {
    return same_value(api::parse_loose_json(text), value);
  } catch (const Error&) {
    return false;
  }
}

// The Python SDK wraps what is no object as {"result": ...}, and gives each item of a list a block.
Json with_text(const Json& structured, const std::string& text, const Json& content) {
  if (spells(text, structured)) return structured;
  if (structured.is_object() && structured.as_object().empty())
    return Result::from_text(text).value;
  const Json* lone = structured.find("result");
  if (lone != nullptr && structured.as_object().size() == 1) {
    if (spells(text, *lone)) return lone->is_string() ? Result::from_text(text).value : structured;
    const auto holds = [](const Json& block, const Json& item) {
      return spells(text_of_block(block).value_or(""), item);
    };
    if (lone->is_array() && std::ranges::equal(content.as_array(), lone->as_array(), holds))
      return structured;
  }
  return Json::Object{{"text", Result::from_text(text).value}, {"data", structured}};
}

}  // namespace

std::vector<std::string> EventStream::add(std::string_view piece) {
  std::vector<std::string> events;
  for (const char byte : piece) {
    if (std::exchange(after_return_, byte == '\r') && byte == '\n') continue;
    if (byte == '\r' || byte == '\n')
      end_line(events);
    else
      line_ += byte;
    if (line_.size() + data_.size() > kMaxMessageBytes)
      fail("the server sent an event longer than the limit of {} bytes", kMaxMessageBytes);
  }
  return events;
}

void EventStream::end_line(std::vector<std::string>& events) {
  std::string_view line = line_;
  if (std::exchange(is_first_line_, false) && line.starts_with("\xEF\xBB\xBF"))
    line.remove_prefix(3);
  const std::string_view field = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (line.empty()) {
    if (is_message_ && !trimmed(data_).empty()) events.push_back(data_);
    data_.clear();
    is_message_ = true;
  } else if (field == "data") {
    data_.append(value) += '\n';
  } else if (field == "event") {
    is_message_ = value.empty() || value == "message";
  }
  line_.clear();
}

std::vector<RpcMessage> read_rpc_line(std::string_view line) {
  std::string text = repair_utf8(line);
  Json::mend_surrogates(text);
  const Json json = api::parse_loose_json(text);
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
  if (structured != nullptr && trimmed(text).empty())
    text = structured->dump();
  else if (structured != nullptr && !failed)
    text = with_text(*structured, text, result.at("content")).dump();
  if (text.size() > kMaxResultBytes) fail("is longer than the limit of {} bytes", kMaxResultBytes);
  if (failed) return Result::failure(text.empty() ? "the tool failed" : text);
  return Result::from_text(text);
}

}  // namespace needle::act
