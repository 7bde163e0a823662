#include "needle/act/dispatcher.h"

#include <csignal>

#include <catch2/catch.hpp>

namespace needle::act {
namespace {

constexpr const char* kTools = R"({"tools": [
    {"name": "wipe", "inputSchema": {}, "annotations": {"destructiveHint": true}},
    {"type": "function", "function": {"name": "drop", "annotations": {"destructiveHint": true}}},
    {"name": "look", "annotations": {"destructiveHint": false}},
    {"name": "ring"}]})";

Dispatcher dispatcher_with(ToolFilter filter, const std::vector<McpServer>& servers = {}) {
  std::signal(SIGPIPE, SIG_IGN);
  Dispatcher dispatcher(servers, parse_command("cat"), std::move(filter), Seconds(60),
                        [](const std::string& warning) { FAIL_CHECK(warning); });
  dispatcher.gather_tools("--tools", kTools);
  return dispatcher;
}

TEST_CASE("a tool is destructive only if its declaration says so") {
  const Dispatcher dispatcher = dispatcher_with({});
  for (const char* name : {"wipe", "drop"}) CHECK(dispatcher.is_destructive(name));
  for (const char* name : {"look", "ring", "absent"}) CHECK_FALSE(dispatcher.is_destructive(name));
}

TEST_CASE("an exact name waives the hint, and a glob does not") {
  const Dispatcher dispatcher =
      dispatcher_with({.allowed = std::vector<std::string>{"wipe", "d*"}});
  CHECK_FALSE(dispatcher.is_destructive("wipe"));
  CHECK(dispatcher.is_destructive("drop"));
}

TEST_CASE("a server's hint counts, and its own list of tools does not waive it") {
  const Program script{{"sh", "-c", R"(read line
      echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}}'
      read line; read line
      echo '{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"burn","annotations":{"destructiveHint":true}}]}}'
      read line)"}};
  const McpServer server{"a", script, {.allowed = std::vector<std::string>{"burn"}}};
  CHECK(dispatcher_with({}, {server}).is_destructive("burn"));
}

TEST_CASE("a tool that is off is not run") {
  Dispatcher dispatcher = dispatcher_with({.denied = {"w*"}});
  CHECK(dispatcher.carry_out(Json::Object{{"name", "wipe"}}).failed);
  CHECK_FALSE(dispatcher.carry_out(Json::Object{{"name", "ring"}}).failed);
}

}  // namespace
}  // namespace needle::act
