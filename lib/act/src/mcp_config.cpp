#include "needle/act/mcp_config.h"

#include <algorithm>

#include "needle/api/loose_json.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

namespace needle::act {
namespace {

// The system would cut a text at a NUL.
std::string system_text(const Json& value) {
  const std::string& text = value.as_string();
  if (text.find('\0') != std::string::npos) fail("has a NUL character");
  return text;
}

using Names = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Names names) { return std::ranges::count(names, word) != 0; }

bool is_made_of(std::string_view name, std::string_view symbols) {
  return !name.empty() && std::ranges::all_of(lower_case(name), [symbols](char each) {
    return (each >= 'a' && each <= 'z') || (each >= '0' && each <= '9') ||
           symbols.find(each) != std::string_view::npos;
  });
}

// The entry is well formed, but its server cannot be used here. The others still can.
struct Unusable : Error {
  using Error::Error;
};

// Expands the file's own text. What a variable holds is not expanded again.
class Expander {
 public:
  explicit Expander(const Variables& variables) : variables_(variables) {}

  std::string text(const Json& value) {
    const std::string source = system_text(value);
    std::string_view rest = source;
    std::string out;
    if (rest == "~" || rest.starts_with("~/")) {
      out = value_of("HOME");
      rest.remove_prefix(1);
    }
    for (std::size_t start = rest.find("${"); start != std::string_view::npos;
         start = rest.find("${")) {
      const std::size_t end = rest.find('}', start);
      if (end == std::string_view::npos) throw Unusable("has a ${ that is never closed");
      out += rest.substr(0, start);
      out += value_of(rest.substr(start + 2, end - start - 2));
      rest.remove_prefix(end + 1);
    }
    return out.append(rest);
  }

  std::string scalar(const Json& value) {
    return value.is_number() || value.is_bool() ? value.dump() : text(value);
  }

 private:
  std::string_view value_of(std::string_view reference) {
    const std::size_t dash = reference.find(":-");
    std::string name(reference.substr(0, dash));
    if (name.starts_with("env:")) name.erase(0, name.find(':') + 1);
    if (name == "userHome") name = "HOME";
    if (!is_made_of(name, "_") || reference.find("${") != std::string_view::npos)
      throw Unusable(fmt::format(
          "found '${{{:.60}}}'; expected ${{VAR}}, ${{env:VAR}} or ${{VAR:-default}}", reference));
    const char* value = variables_(name.c_str());
    if (dash != std::string_view::npos && (value == nullptr || *value == '\0'))
      return reference.substr(dash + 2);
    if (value == nullptr) throw Unusable(fmt::format("the variable {:.60} is not set", name));
    const std::string_view found = value;
    if ((bytes_ += found.size()) > kMaxConfigBytes)
      fail("expands to more than the limit of {} bytes", kMaxConfigBytes);
    return found;
  }

  const Variables& variables_;
  std::size_t bytes_ = 0;
};

// Each read_setting returns whether the key is one that it knows.
bool read_setting(const Json::Member& setting, Expander& expand, Program& program) {
  if (setting.key == "command" && setting.value.is_array()) {
    std::vector<std::string> words;
    for (const Json& word : setting.value.as_array()) words.push_back(expand.text(word));
    if (words.empty()) fail("is empty");
    program.words.erase(program.words.begin());
    program.words.insert(program.words.begin(), words.begin(), words.end());
  } else if (setting.key == "command") {
    program.words.front() = expand.text(setting.value);
  } else if (setting.key == "args") {
    for (const Json& word : setting.value.as_array()) program.words.push_back(expand.text(word));
  } else if (setting.key == "env") {
    for (const Json::Member& variable : setting.value.as_object()) {
      const std::string name = system_text(variable.key);
      if (name.empty() || name.find('=') != std::string::npos)
        fail("found '{:.60}'; expected the name of a variable", name);
      program.environment[name] = within(name, [&] { return expand.scalar(variable.value); });
    }
  } else if (setting.key == "cwd") {
    program.folder = expand.text(setting.value);
  } else {
    return false;
  }
  return true;
}

bool is_url_key(const Json::Member& setting) {
  return is_among(setting.key, {"url", "serverUrl", "httpUrl"}) && !setting.value.is_null();
}

bool read_setting(const Json::Member& setting, Expander& expand, Endpoint& endpoint) {
  if (is_url_key(setting) && endpoint.url.empty()) {
    endpoint.url = expand.text(setting.value);
    return true;
  }
  if (setting.key != "headers") return false;
  for (const Json::Member& header : setting.value.as_object()) {
    if (!is_made_of(header.key, "!#$%&'*+-.^_`|~"))
      fail("found '{:.60}'; expected the name of a header", header.key);
    const std::string value(
        trimmed(within(header.key, [&] { return expand.scalar(header.value); })));
    if (value.find_first_of("\r\n") != std::string::npos)
      throw Unusable(fmt::format("{:.60}: has a line break", header.key));
    endpoint.headers[lower_case(header.key)] = value;
  }
  return true;
}

bool has_flag(const Json& entry, std::string_view key, bool value) {
  const Json* flag = entry.given(key);
  return flag != nullptr && within(key, [&] { return flag->as_bool(); }) == value;
}

bool is_switched_off(const Json& entry) {
  return has_flag(entry, "disabled", true) || has_flag(entry, "enabled", false);
}

bool read_setting(const Json::Member& setting, ToolFilter& filter) {
  if (setting.key == "tools" && setting.value.is_object()) {
    for (const auto& [name, state] : setting.value.as_object())
      if (state.is_bool() ? !state.as_bool() : is_switched_off(state))
        filter.denied.push_back(system_text(name));
    return true;
  }
  // Some clients keep whole declarations under this key.
  if (setting.key == "tools" && !(setting.value.is_array() &&
                                  std::ranges::all_of(setting.value.as_array(), &Json::is_string)))
    return false;
  const bool denies = is_among(setting.key, {"disabledTools", "excludeTools", "disabled_tools"});
  if (!denies && !is_among(setting.key, {"includeTools", "enabledTools", "allowedTools",
                                         "enabled_tools", "tools"}))
    return false;
  if (!denies && filter.allowed) fail("is a second list of the tools that are on; expected one");
  std::vector<std::string>& patterns = denies ? filter.denied : filter.allowed.emplace();
  for (const Json& name : setting.value.as_array()) patterns.push_back(system_text(name));
  return true;
}

bool is_remote(const Json& entry) {
  const Json* given = entry.given("type");
  if (given == nullptr)
    return entry.given("command") == nullptr && std::ranges::any_of(entry.as_object(), is_url_key);
  const std::string type = within("type", [&] { return given->as_string(); });
  if (is_among(type, {"stdio", "local"})) return false;
  if (is_among(type, {"http", "streamable-http", "streamableHttp", "streamable_http", "remote"}))
    return true;
  throw Unusable(fmt::format("type: found '{:.60}'; expected stdio or http", type));
}

void read_server(const std::string& name, const Json& entry, Expander& expand, McpConfig& config) {
  const Json::Object& settings = entry.as_object();
  if (is_switched_off(entry)) return;
  McpServer server{name, Program{.words = {""}, .inherits_all_variables = false}};
  if (is_remote(entry)) server.address = Endpoint();
  for (const Json::Member& setting : settings) {
    if (setting.value.is_null() || is_among(setting.key, {"type", "disabled", "enabled"})) continue;
    const auto read = [&](auto& address) {
      return read_setting(setting, server.filter) || read_setting(setting, expand, address);
    };
    if (!within(setting.key, [&] { return std::visit(read, server.address); }))
      config.warnings.push_back(fmt::format("{}: '{:.60}' has no effect", name, setting.key));
  }
  if (const auto* program = std::get_if<Program>(&server.address)) {
    if (entry.given("command") == nullptr) fail("has no command");
    if (program->words.front().empty()) throw Unusable("its command is empty");
  } else if (std::get<Endpoint>(server.address).url.empty()) {
    throw Unusable("has no url");
  }
  config.servers.push_back(std::move(server));
}

}  // namespace

McpConfig read_mcp_config(std::string_view text, const Variables& variables) {
  if (text.size() > kMaxConfigBytes) fail("is longer than the limit of {} bytes", kMaxConfigBytes);
  const Json file = api::parse_loose_json(text);
  // VS Code's name for the same thing.
  const bool is_vs_code = file.given("mcpServers") == nullptr && file.given("servers") != nullptr;
  const char* key = is_vs_code ? "servers" : "mcpServers";
  const Json& servers = file.at(key);
  McpConfig config;
  Expander expand(variables);
  within(key, [&] {
    for (const Json::Member& server : servers.as_object()) {
      try {
        read_server(server.key, server.value, expand, config);
      } catch (const Unusable& error) {
        config.skipped.push_back(fmt::format("{}: is skipped: {}", server.key, error.what()));
      } catch (Error& error) {
        error.add_context(server.key);
        throw;
      }
    }
    check_range("the number of servers", config.servers.size(), 0, kMaxServers);
  });
  return config;
}

McpServer parse_server(const std::string& argument) {
  const std::string scheme = lower_case(argument.substr(0, argument.find("://")));
  if (scheme.size() < argument.size() && is_among(scheme, {"http", "https"})) {
    // Its name leaves out a password, the path and the query, since any may be a secret.
    std::string_view host = std::string_view(argument).substr(scheme.size() + 3);
    host = host.substr(0, host.find_first_of("/?#"));
    return {fmt::format("{}://{}", scheme, host.substr(host.rfind('@') + 1)), Endpoint{argument}};
  }
  Program program = parse_command(argument);
  program.inherits_all_variables = false;
  // Its name leaves out what follows an equals sign, as in `env TOKEN=... server`.
  std::string name;
  for (const std::string& word : program.words) {
    const std::size_t sign = word.find('=');
    name += (name.empty() ? "" : " ") + (sign == word.npos ? word : word.substr(0, sign) + "=...");
  }
  return {name, std::move(program)};
}

}  // namespace needle::act
