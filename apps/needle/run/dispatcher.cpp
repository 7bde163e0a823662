#include "run/dispatcher.h"

#include <spdlog/spdlog.h>

#include "needle/act/program.h"

namespace needle::cli {
namespace {

std::string server_place(const std::string& name) { return fmt::format("MCP server '{}'", name); }

void append_tools(ToolList& all, ToolList more) {
  const std::size_t before = all.tools.size() + all.unreadable.size();
  for (Tool& tool : more.tools) all.tools.push_back(std::move(tool));
  for (ToolList::Unreadable& entry : more.unreadable) {
    entry.place += before;
    all.unreadable.push_back(std::move(entry));
  }
  for (std::string& warning : more.warnings) all.warnings.push_back(std::move(warning));
  check_range("the number of tools", all.tools.size() + all.unreadable.size(), 0, kMaxTools);
}

}  // namespace

Dispatcher::Dispatcher(const std::vector<act::McpServer>& servers,
                       std::optional<act::Program> program, act::Seconds timeout)
    : program_(std::move(program)), timeout_(timeout) {
  for (const act::McpServer& server : servers) {
    const std::string place = server_place(server.name);
    const auto warn = [place](const std::string& text) { spdlog::warn("{}: {}", place, text); };
    clients_.push_back(
        within(place, [&] { return std::make_unique<act::McpClient>(server, timeout, warn); }));
  }
}

std::optional<GivenTools> Dispatcher::gather_tools(std::optional<GivenTools> given) {
  if (clients_.empty()) return given;
  GivenTools all{"the tools", given ? std::move(given->list) : ToolList()};
  for (const Tool& tool : all.list.tools) owners_.emplace(tool.name, nullptr);
  for (const std::unique_ptr<act::McpClient>& client : clients_) {
    const std::string place = server_place(client->name());
    ToolList list = within(place, [&] { return read_tool_list(client->list_tools()); });
    if (list.tools.empty()) spdlog::warn("{}: has no tools", place);
    for (const Tool& tool : list.tools) {
      const auto [owner, is_new] = owners_.emplace(tool.name, client.get());
      if (!is_new)
        fail("{} and {} both have a tool named {}",
             owner->second != nullptr ? server_place(owner->second->name()) : "--tools", place,
             tool.name);
    }
    append_tools(all.list, std::move(list));
  }
  return all;
}

act::Result Dispatcher::carry_out(const Json& call) {
  const auto owner = owners_.find(call.at("name").as_string());
  if (owner != owners_.end() && owner->second != nullptr) return owner->second->call_tool(call);
  if (!program_) return act::Result::failure("nothing carries out this tool");
  return act::exec_call(*program_, call, timeout_);
}

}  // namespace needle::cli
