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
    const act::Result result =
        api::with_stated_failure(act::read_call_result(message.body, warnings));
    const Json* error = result.value.find("error");
    require(!result.failed || (error != nullptr && error->is_string()), "a failure says why");
  }
}

Seeds mcp_message_seeds() {
  return {
      R"({"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"f"}],"nextCursor":"2"}})",
      R"({"jsonrpc":"2.0","id":2,"result":{"isError":true,"content":[{"type":"text","text":"a"},
              {"type":"image"},{"type":"resource","resource":{"text":"b"}},
              {"type":"resource_link","uri":"c"}]}})",
      R"({"jsonrpc":"2.0","id":4,"result":{"content":[{"type":"text","text":"{'error': ''}"}]}})",
      R"({"jsonrpc":"2.0","id":3,"result":{"resultType":"complete","structuredContent":{}}})",
      R"([{"jsonrpc":"2.0","id":"a","method":"ping"},{"jsonrpc":"2.0","method":"b","params":{}},
              {"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"c"}}])"};
}

void run_mcp_config(const Blob& input) {
  const act::McpConfig config = act::read_mcp_config(
      text_of(input.bytes), [](const char* name) { return *name == 'U' ? nullptr : "a\n${B}"; });
  for (const act::McpServer& server : config.servers) {
    if (const auto* endpoint = std::get_if<act::Endpoint>(&server.address)) {
      for (const auto& [name, value] : endpoint->headers)
        require((name + value).find_first_of("\r\n") == std::string::npos, "a header is one line",
                name);
      continue;
    }
    const auto& program = std::get<act::Program>(server.address);
    require(!program.words.at(0).empty(), "a server has a command");
    require(!program.inherits_all_variables, "a server gets no secrets");
    for (const std::string& word : program.words)
      require(word.find('\0') == std::string::npos, "no argument is cut short", word);
  }
}

Seeds mcp_config_seeds() {
  return {R"({"mcpServers":{"a":{"command":"b","args":["c"],"env":{"D":"e","F":1},"cwd":"g"}}})",
          R"({"servers":{"a":{"type":"stdio","command":"b","c":1},"d":{"url":"e"},
              "f":{"disabled":true}}})",
          R"({"servers":{/* a */"a":{"command":"~/${A}","args":["${env:B}${U:-c}",],"tools":["*"]},
              "b":{"httpUrl":"d","headers":{"E":"${U:-f}"}},"c":{"command":"${U}"},}} // g)"};
}

void run_event_stream(const Blob& input) {
  const std::string_view text = text_of(input.bytes);
  const std::vector<std::string> whole = act::EventStream().add(text);
  act::EventStream stream;
  std::vector<std::string> pieced;
  for (std::size_t i = 0; i < text.size(); ++i)
    for (std::string& event : stream.add(text.substr(i, 1))) pieced.push_back(std::move(event));
  require(pieced == whole, "the events do not depend on how the stream is cut");
}

Seeds event_stream_seeds() {
  return {": a\r\nevent: message\r\ndata: {\r\ndata:}\r\n\r\nid: 1\ndata\n\nevent: b\rdata: c\r\r"};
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
const Target kEventStream{"event_stream", run_event_stream, event_stream_seeds};
const Target kCommand{"command", run_command_words, command_seeds};

}  // namespace needle::fuzz
