#include "needle/act/mcp_config.h"

#include "needle/formats/error.h"

namespace needle::act {
namespace {

// The system would cut a text at a NUL.
std::string system_text(const Json& value) {
  const std::string& text = value.as_string();
  if (text.find('\0') != std::string::npos) fail("has a NUL character");
  return text;
}

void read_environment(const Json& variables, Program& program) {
  for (const Json::Member& variable : variables.as_object()) {
    const std::string name = system_text(variable.key);
    if (name.empty() || name.find('=') != std::string::npos)
      fail("found '{:.60}'; expected the name of a variable", name);
    const Json& value = variable.value;
    program.environment[name] = within(name, [&] {
      return value.is_number() || value.is_bool() ? value.dump() : system_text(value);
    });
  }
}

// Returns whether the key is one that we know.
bool read_setting(const Json::Member& setting, Program& program) {
  if (setting.key == "command") {
    program.words.front() = system_text(setting.value);
  } else if (setting.key == "args") {
    for (const Json& word : setting.value.as_array()) program.words.push_back(system_text(word));
  } else if (setting.key == "env") {
    read_environment(setting.value, program);
  } else if (setting.key == "cwd") {
    program.folder = system_text(setting.value);
  } else {
    return setting.key == "type" || setting.key == "disabled";
  }
  return true;
}

bool is_remote(const Json& entry) {
  if (const Json* type = entry.given("type"))
    return within("type", [&] { return type->as_string() != "stdio"; });
  return entry.given("command") == nullptr && entry.given("url") != nullptr;
}

void read_server(const std::string& name, const Json& entry, McpConfig& config) {
  const Json::Object& settings = entry.as_object();
  const Json* disabled = entry.given("disabled");
  if (disabled != nullptr && within("disabled", [&] { return disabled->as_bool(); })) return;
  if (is_remote(entry)) {
    config.warnings.push_back(fmt::format("{}: is skipped, as it is not a server on stdio", name));
    return;
  }
  Program program;
  program.words.emplace_back();
  for (const Json::Member& setting : settings) {
    if (setting.value.is_null()) continue;
    if (!within(setting.key, [&] { return read_setting(setting, program); }))
      config.warnings.push_back(fmt::format("{}: '{:.60}' has no effect", name, setting.key));
  }
  if (program.words.front().empty()) fail("has no command");
  config.servers.push_back({name, std::move(program)});
}

}  // namespace

McpConfig read_mcp_config(const Json& file) {
  // VS Code's name for the same thing.
  const bool is_vs_code = file.given("mcpServers") == nullptr && file.given("servers") != nullptr;
  const char* key = is_vs_code ? "servers" : "mcpServers";
  const Json& servers = file.at(key);
  McpConfig config;
  within(key, [&] {
    for (const Json::Member& server : servers.as_object())
      within(server.key, [&] { read_server(server.key, server.value, config); });
    if (config.servers.empty()) fail("has no server on stdio that is enabled");
    check_range("the number of servers", config.servers.size(), 1, kMaxServers);
  });
  return config;
}

}  // namespace needle::act
