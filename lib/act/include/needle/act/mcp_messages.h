// Reading what an MCP server sends. Anything of the wrong shape is an Error.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "needle/act/program.h"

namespace needle::act {

// One message of JSON-RPC 2.0.
struct RpcMessage {
  enum class Kind { request, notification, result, error };

  Kind kind;
  Json id;           // null in a notification, and in an error about a message that was unreadable
  std::string text;  // the method, or the error's message and code
  Json body;         // the parameters, or the result
};

inline constexpr std::size_t kMaxMessageBytes = std::size_t{16} << 20;

// Splits a text/event-stream into the data of its `message` events.
class EventStream {
 public:
  // Returns the events that `piece` completes. One over kMaxMessageBytes is an Error.
  std::vector<std::string> add(std::string_view piece);

 private:
  void end_line(std::vector<std::string>& events);

  std::string line_;
  std::string data_;
  bool is_message_ = true;
  bool is_first_line_ = true;
  bool after_return_ = false;
};

// A line holds one message, or an array of them. NaN is read as null, and bad UTF-8 as U+FFFD.
std::vector<RpcMessage> read_rpc_line(std::string_view line);

struct ToolPage {
  Json::Array tools;
  std::optional<std::string> next_cursor;
};

// The result of tools/list.
ToolPage read_tool_page(const Json& result);

// The result of tools/call. Content that is not text is left out, with a warning. Text that says
// more than the structured content gives {"text", "data"}.
Result read_call_result(const Json& result, std::vector<std::string>& warnings);

}  // namespace needle::act
