#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "needle/act/mcp_client.h"
#include "options/request_options.h"

namespace needle::cli {

// Knows who carries out each tool: the MCP server that listed it, or else the program of --exec.
class Dispatcher {
 public:
  // Starts the servers.
  Dispatcher(const std::vector<act::McpServer>& servers, std::optional<act::Program> program,
             act::Seconds timeout);

  // `given`, and then the tools of each server. Two with one name are an Error.
  std::optional<GivenTools> gather_tools(std::optional<GivenTools> given);

  bool is_destructive(const std::string&) const { return false; }
  act::Result carry_out(const Json& call);

 private:
  std::vector<std::unique_ptr<act::McpClient>> clients_;
  std::map<std::string, act::McpClient*> owners_;  // by tool name; null for the program
  std::optional<act::Program> program_;
  act::Seconds timeout_;
};

}  // namespace needle::cli
