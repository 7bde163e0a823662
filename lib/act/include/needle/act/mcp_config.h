// The `mcpServers` file that MCP clients share.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "needle/act/program.h"
#include "needle/formats/json.h"

namespace needle::act {

inline constexpr std::size_t kMaxServers = 64;

struct McpServer {
  std::string name;  // for messages
  Program program;
};

struct McpConfig {
  std::vector<McpServer> servers;     // at least one, in the file's order
  std::vector<std::string> warnings;  // of servers and keys that are not used
};

McpConfig read_mcp_config(const Json& file);

}  // namespace needle::act
