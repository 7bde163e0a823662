#include "needle/act/dispatcher.h"

#include <algorithm>

#include <fmt/ranges.h>
#include <fnmatch.h>

namespace needle::act {
namespace {

std::string place_of(const McpServer& server) {
  return fmt::format("MCP server '{}'", server.name);
}

bool matches(const std::string& pattern, const std::string& name) {
  return pattern == name || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool is_on(const ToolFilter& filter, const std::string& name) {
  const auto fits = [&name](const std::string& pattern) { return matches(pattern, name); };
  return (!filter.allowed || std::ranges::any_of(*filter.allowed, fits)) &&
         std::ranges::none_of(filter.denied, fits);
}

void warn_of_idle_patterns(const ToolFilter& filter, const std::set<std::string>& names,
                           std::string_view prefix, const OnWarning& warn) {
  const auto check = [&](const std::vector<std::string>& patterns, std::string_view verb) {
    for (const std::string& pattern : patterns)
      if (std::ranges::none_of(names,
                               [&](const std::string& name) { return matches(pattern, name); }))
        warn(fmt::format("{}'{:.100}' is {}, but matches no tool", prefix, pattern, verb));
  };
  if (filter.allowed) check(*filter.allowed, "allowed");
  check(filter.denied, "denied");
}

std::string name_in(const Json& declaration) {
  const Json* name = declaration.find("name");
  return name != nullptr && name->is_string() ? name->as_string() : "";
}

}  // namespace

Dispatcher::Dispatcher(const std::vector<McpServer>& servers, std::optional<Program> program,
                       ToolFilter filter, Seconds timeout, OnWarning warn)
    : program_(std::move(program)),
      filter_(std::move(filter)),
      timeout_(timeout),
      warn_(std::move(warn)) {
  for (const McpServer& server : servers) {
    const auto warn_of_server = [tell = warn_, place = place_of(server)](const std::string& text) {
      tell(fmt::format("{}: {}", place, text));
    };
    try {
      clients_.push_back(std::make_unique<McpClient>(server, timeout, warn_of_server));
    } catch (const Error& error) {
      failures_.push_back(fmt::format("{}: {}", place_of(server), error.what()));
    }
  }
}

ToolList Dispatcher::gather_tools(const std::string& place, std::string_view declarations) {
  ToolList all;
  ToolList own = within(place, [&] { return read_tool_text(declarations); });
  adopt(std::move(own), place, nullptr, all);
  for (std::unique_ptr<McpClient>& client : clients_) {
    const std::string server = place_of(client->server());
    ToolList list;
    try {
      list = read_tool_list(client->list_tools());
    } catch (const Error& error) {
      failures_.push_back(fmt::format("{}: {}", server, error.what()));
      client.reset();
      continue;
    }
    if (list.tools.empty()) warn_(fmt::format("{}: has no tools", server));
    adopt(std::move(list), server, client.get(), all);
  }
  if (all.tools.empty() && !failures_.empty()) fail("{}", fmt::join(failures_, "; "));
  for (const std::string& failure : failures_)
    warn_(fmt::format("{}; its tools are left out", failure));
  warn_of_idle_patterns(filter_, declared_, "", warn_);
  if (all.tools.empty() && !declared_.empty())
    fail("there are no tools to call, since all {} are switched off", declared_.size());
  return all;
}

void Dispatcher::adopt(ToolList list, const std::string& place, McpClient* client, ToolList& all) {
  const ToolFilter own = client != nullptr ? client->server().filter : ToolFilter();
  const auto is_wanted = [&](const std::string& name) {
    return is_on(filter_, name) && is_on(own, name);
  };
  const auto count = [&all] { return all.tools.size() + all.unreadable.size(); };
  std::set<std::string> names;

  auto tool = list.tools.begin();
  auto unreadable = list.unreadable.begin();
  for (std::size_t i = 0; i < list.tools.size() + list.unreadable.size(); ++i) {
    if (unreadable != list.unreadable.end() && unreadable->place == i) {
      const std::string name = name_in(Json::parse(unreadable->text));
      unreadable->place = count();
      if (name.empty() || is_wanted(name)) all.unreadable.push_back(std::move(*unreadable));
      ++unreadable;
      continue;
    }
    Tool& next = *tool++;
    names.insert(next.name);
    if (!is_wanted(next.name)) continue;
    const auto [owner, is_new] =
        owners_.try_emplace(next.name, Owner{place, client, next.is_destructive});
    if (is_new)
      all.tools.push_back(std::move(next));
    else
      warn_(fmt::format("{} and {} both have a tool named {}; the first is used",
                        owner->second.place, place, next.name));
  }
  for (std::string& warning : list.warnings) all.warnings.push_back(std::move(warning));
  check_range("the number of tools", count(), 0, kMaxTools);
  warn_of_idle_patterns(own, names, place + ": ", warn_);
  declared_.merge(names);
}

Result Dispatcher::carry_out(const Json& call) {
  const auto owner = owners_.find(call.at("name").as_string());
  if (owner == owners_.end()) return Result::failure("this tool is not offered");
  if (owner->second.client != nullptr)
    return api::with_stated_failure(owner->second.client->call_tool(call));
  if (!program_) return Result::failure("nothing carries out this tool");
  return api::with_stated_failure(exec_call(*program_, call, timeout_));
}

bool Dispatcher::is_destructive(const std::string& tool) const {
  const auto owner = owners_.find(tool);
  const bool is_named = filter_.allowed && std::ranges::count(*filter_.allowed, tool) != 0;
  return owner != owners_.end() && owner->second.is_destructive && !is_named;
}

}  // namespace needle::act
