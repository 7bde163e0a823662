// The `mcpServers` file that MCP clients share.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "needle/act/program.h"
#include "needle/formats/json.h"

namespace needle::act {

inline constexpr std::size_t kMaxServers = 64;

inline constexpr std::size_t kMaxConfigBytes = std::size_t{16} << 20;  // also once expanded

// A server on Streamable HTTP.
struct Endpoint {
  std::string url;
  std::map<std::string, std::string> headers;  // by lower-case name
};

// Globs for the names of tools. A tool is on if it is allowed and not denied.
struct ToolFilter {
  std::optional<std::vector<std::string>> allowed;  // all are, without this
  std::vector<std::string> denied;
};

struct McpServer {
  std::string name;  // for messages
  std::variant<Program, Endpoint> address;
  ToolFilter filter;
};

struct McpConfig {
  std::vector<McpServer> servers;     // in the file's order
  std::vector<std::string> skipped;   // why, for each enabled server that cannot be used
  std::vector<std::string> warnings;  // of keys that are not used
};

// Null for a variable that is not set.
using Variables = std::function<const char*(const char* name)>;

// The text is JSON, which may have comments and trailing commas.
McpConfig read_mcp_config(std::string_view text, const Variables& variables);

// From a URL, or else a command.
McpServer parse_server(const std::string& argument);

}  // namespace needle::act
