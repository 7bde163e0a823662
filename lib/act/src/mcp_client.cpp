#include "needle/act/mcp_client.h"

#include <algorithm>
#include <array>
#include <set>

#include "rpc_channel.h"

namespace needle::act {
namespace {

// The versions that start with `initialize`, newest first, and the one that has no handshake.
constexpr std::array<std::string_view, 4> kHandshakeVersions{"2025-11-25", "2025-06-18",
                                                             "2025-03-26", "2024-11-05"};
constexpr std::string_view kStatelessVersion = "2026-07-28";

// A short timeout is meant for calls, and an interpreter takes a while to start.
constexpr Seconds kLeastTimeToStart{30};

Json client_info() { return Json::Object{{"name", "needle"}, {"version", NEEDLE_VERSION}}; }

bool offers_tools(const Json& greeting) {
  const Json* capabilities = greeting.given("capabilities");
  return capabilities != nullptr && capabilities->given("tools") != nullptr;
}

}  // namespace

McpClient::McpClient(McpServer server, Seconds timeout, OnWarning warn)
    : server_(std::move(server)), timeout_(timeout), warn_(std::move(warn)) {
  start();
}

McpClient::~McpClient() = default;

void McpClient::start() {
  channel_.reset();
  meta_.reset();
  state_ = State::started;
  channel_ = std::visit([&](const auto& address) { return open_channel(address, warn_); },
                        server_.address);
}

void McpClient::make_ready() {
  if (!channel_ || (state_ != State::started && !responds())) {
    warn_(std::holds_alternative<Program>(server_.address)
              ? "has stopped working, and is started again"
              : "has lost its session, and is connected again");
    start();
  }
  try {
    if (state_ == State::started) shake_hands();
  } catch (const Error&) {
    channel_.reset();
    throw;
  }
  state_ = State::ready;
}

// After a call that timed out, a ping tells a server that was slow from one that is stuck. It also
// finds an expired session before a call is spent on it.
bool McpClient::responds() {
  try {
    if (state_ == State::overdue || channel_->can_expire())
      request("ping", Json::Object(), timeout_);
    return channel_->is_open();
  } catch (const RpcRefusal&) {
    return channel_->is_open();
  } catch (const Error&) {
    return false;
  }
}

void McpClient::shake_hands() {
  Json greeting;
  try {
    greeting = request("initialize",
                       Json::Object{{"protocolVersion", kHandshakeVersions.front()},
                                    {"capabilities", Json::Object()},
                                    {"clientInfo", client_info()}},
                       std::max(timeout_, kLeastTimeToStart));
  } catch (const RpcRefusal&) {
    if (discover()) return;
    throw;
  }
  const std::string version =
      within("initialize", [&] { return greeting.at("protocolVersion").as_string(); });
  if (std::ranges::find(kHandshakeVersions, version) == kHandshakeVersions.end())
    fail("the server speaks MCP version '{:.40}'; expected {} to {}", version,
         kHandshakeVersions.back(), kHandshakeVersions.front());
  has_tools_ = offers_tools(greeting);
  channel_->notify("notifications/initialized", Json::Object());
}

// Returns whether a server that refused the handshake speaks the version that has none.
bool McpClient::discover() {
  meta_ = Json::Object{{"io.modelcontextprotocol/protocolVersion", kStatelessVersion},
                       {"io.modelcontextprotocol/clientCapabilities", Json::Object()},
                       {"io.modelcontextprotocol/clientInfo", client_info()}};
  try {
    has_tools_ = offers_tools(request("server/discover", Json::Object(), timeout_));
    return true;
  } catch (const Error&) {
    return false;
  }
}

Json McpClient::request(std::string_view method, Json params, Seconds timeout) {
  if (meta_) params.set("_meta", *meta_);
  return channel_->request(method, std::move(params), timeout);
}

Json::Array McpClient::list_tools() {
  make_ready();
  Json::Array tools;
  if (!has_tools_) return tools;

  const Deadline deadline = after(std::max(timeout_, kLeastTimeToStart));
  std::set<std::string> cursors;
  std::size_t bytes = 0;
  for (Json params = Json::Object();;) {
    const Json result = request("tools/list", params, std::max(time_until(deadline), Seconds(0)));
    bytes += result.dump().size();
    if (bytes > kMaxListBytes)
      fail("tools/list: is longer than the limit of {} bytes", kMaxListBytes);
    ToolPage page = within("tools/list", [&] { return read_tool_page(result); });
    for (Json& tool : page.tools) tools.push_back(std::move(tool));
    if (!page.next_cursor) return tools;
    if (!cursors.insert(*page.next_cursor).second)
      fail("tools/list: the cursor '{:.60}' came twice, so the list has no end", *page.next_cursor);
    if (cursors.size() == kMaxPages)
      fail("tools/list: has more than the limit of {} pages", kMaxPages);
    params.set("cursor", *page.next_cursor);
  }
}

Result McpClient::call_tool(const Json& call) {
  try {
    make_ready();
    const Json answer = request("tools/call", call, timeout_);
    std::vector<std::string> warnings;
    Result result =
        within("the server's result", [&] { return read_call_result(answer, warnings); });
    for (const std::string& warning : warnings) warn_(warning);
    return result;
  } catch (const RpcTimeout& error) {
    if (channel_) channel_->cancel("timed out");
    state_ = State::overdue;
    return Result::failure(fmt::format("{}, but may have acted", error.what()));
  } catch (const Error& error) {
    if (channel_ && !channel_->is_open()) channel_.reset();
    return Result::failure(error.what());
  }
}

}  // namespace needle::act
