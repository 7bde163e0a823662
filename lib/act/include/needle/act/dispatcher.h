#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "needle/act/mcp_client.h"
#include "needle/grammar/tool_list.h"

namespace needle::act {

// Knows which tools are on, and who carries out each: the MCP server that listed it, or else the
// program.
class Dispatcher {
 public:
  // Starts the servers. `filter` is for all tools, beside each server's own.
  Dispatcher(const std::vector<McpServer>& servers, std::optional<Program> program,
             ToolFilter filter, Seconds timeout, OnWarning warn);

  // Call it once. Returns the tools that are on: the program's, which `declarations` lists as text
  // and `place` names in messages, and then each server's. The first of two with one name is kept.
  // A server that fails gets a warning, or is an Error if no tool is left.
  ToolList gather_tools(const std::string& place, std::string_view declarations);

  // A tool that was not gathered gives a failed result.
  Result carry_out(const Json& call);

  // Whether its declaration has `destructiveHint: true`, and the filter does not allow it by its
  // exact name.
  bool is_destructive(const std::string& tool) const;

 private:
  struct Owner {
    std::string place;
    McpClient* client;  // null for the program
    bool is_destructive;
  };

  void adopt(ToolList list, const std::string& place, McpClient* client, ToolList& all);

  std::vector<std::unique_ptr<McpClient>> clients_;
  std::vector<std::string> failures_;  // of servers
  std::set<std::string> declared_;     // the names of tools, on or off
  std::map<std::string, Owner> owners_;
  std::optional<Program> program_;
  ToolFilter filter_;
  Seconds timeout_;
  OnWarning warn_;
};

}  // namespace needle::act
