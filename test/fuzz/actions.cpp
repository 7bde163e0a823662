// What `needle run` reads: a server's messages, an mcpServers file, and a command.
#include "fuzz/target.h"
#include "needle/act/mcp_config.h"
#include "needle/act/mcp_messages.h"

namespace needle::fuzz {
namespace {

void run_mcp_message(const Blob& input) {
  for (const act::RpcMessage& message : act::read_rpc_line(text_of(input.bytes))) {
    if (message.kind != act::RpcMessage::Kind::result) continue;
    require(!message.id.is_null(), "a result has an id");
    if (message.body.find("tools") != nullptr) {
      act::read_tool_page(message.body);
      continue;
    }
    std::vector<std::string> warnings;
    const act::Result result = act::read_call_result(message.body, warnings);
    const Json* error = result.value.find("error");
    require(!result.failed || (error != nullptr && error->is_string()), "a failure says why");
  }
}

Seeds mcp_message_seeds() {
  return {R"({"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"f"}],"nextCursor":"2"}})",
          R"({"jsonrpc":"2.0","id":2,"result":{"isError":true,"content":[{"type":"text","text":"a"},
              {"type":"image"},{"type":"resource","resource":{"text":"b"}},
              {"type":"resource_link","uri":"c"}]}})",
          R"({"jsonrpc":"2.0","id":3,"result":{"resultType":"complete","structuredContent":{}}})",
          R"([{"jsonrpc":"2.0","id":"a","method":"ping"},{"jsonrpc":"2.0","method":"b","params":{}},
              {"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"c"}}])"};
}

void run_mcp_config(const Blob& input) {
  const act::McpConfig config = act::read_mcp_config(Json::parse(text_of(input.bytes)));
  for (const act::McpServer& server : config.servers) {
    require(!server.program.words.at(0).empty(), "a server has a command");
    for (const std::string& word : server.program.words)
      require(word.find('\0') == std::string::npos, "no argument is cut short", word);
  }
}

Seeds mcp_config_seeds() {
  return {R"({"mcpServers":{"a":{"command":"b","args":["c"],"env":{"D":"e","F":1},"cwd":"g"}}})",
          R"({"servers":{"a":{"type":"stdio","command":"b","c":1},"d":{"url":"e"},
              "f":{"disabled":true}}})"};
}

void run_command_words(const Blob& input) {
  const act::Program program = act::parse_command(text_of(input.bytes));
  std::string quoted;
  for (const std::string& word : program.words) {
    quoted += " ''";
    for (const char byte : word) quoted.append({'\\', byte});
  }
  require(act::parse_command(quoted).words == program.words, "quoted words read back", quoted);
}

Seeds command_seeds() { return {R"(python 'a b' "c \" d" e\ f '' "|")"}; }

}  // namespace

const Target kMcpMessage{"mcp_message", run_mcp_message, mcp_message_seeds};
const Target kMcpConfig{"mcp_config", run_mcp_config, mcp_config_seeds};
const Target kCommand{"command", run_command_words, command_seeds};

}  // namespace needle::fuzz
