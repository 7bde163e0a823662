#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "needle/act/mcp_config.h"
#include "needle/act/program.h"

namespace needle::act {

class RpcChannel;

using OnWarning = std::function<void(const std::string& warning)>;

// An MCP server, from our first contact to our last. The caller must be ignoring SIGPIPE.
class McpClient {
 public:
  static constexpr std::size_t kMaxPages = 10'000;
  static constexpr std::size_t kMaxListBytes = std::size_t{64} << 20;

  // Starts the server and does not wait for it, so that several can start together. `timeout` is
  // for each call. The handshake and the whole list of tools each get as long, and at least 30 s.
  McpClient(McpServer server, Seconds timeout, OnWarning warn);
  McpClient(const McpClient&) = delete;
  McpClient& operator=(const McpClient&) = delete;
  ~McpClient();

  const McpServer& server() const { return server_; }

  // The declarations on every page. Any failure is an Error.
  Json::Array list_tools();

  // `call` is {"name", "arguments"}. Any failure is a failed result, and no call is sent twice.
  // A server that has died or is stuck is first started again, and an expired session renewed.
  Result call_tool(const Json& call);

 private:
  enum class State { started, ready, overdue };

  void start();
  void make_ready();
  bool responds();
  void shake_hands();
  bool discover();
  Json request(std::string_view method, Json params, Seconds timeout);

  McpServer server_;
  Seconds timeout_;
  OnWarning warn_;
  std::unique_ptr<RpcChannel> channel_;
  State state_ = State::started;
  bool has_tools_ = false;
  std::optional<Json> meta_;  // what every request carries, in a version that has no handshake
};

}  // namespace needle::act
