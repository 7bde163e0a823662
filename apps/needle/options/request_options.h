// What a model is offered, and how its answers are decoded.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>

#include "command.h"
#include "needle/api/settings.h"
#include "options/model_options.h"

namespace needle::cli {

struct SettingFlags : api::Settings {
  Json given = Json::Object();  // by name

  bool has(std::string_view name) const { return given.find(name) != nullptr; }

  // With the model's stored settings wherever no flag was given.
  SettingFlags over(const OpenedModel& model) const;

  // It warns of flags that the others leave without effect.
  DecodeOptions options() const;
};

// "--max-tools" for "max_tools".
std::string flag_of(std::string_view name);

// Adds one flag from the table of settings, or all that a command which answers requests has, less
// `except`.
Option add_setting(Command& command, SettingFlags& flags, std::string_view name);
void add_settings(Command& command, SettingFlags& flags,
                  std::initializer_list<std::string_view> except = {});

// -t and --tools.
Option add_tools_option(Command& command, std::optional<std::string>& tools,
                        const std::string& help);

// The argument of --tools or --schema is a file, "-" for standard input, or JSON text.
struct JsonArgument {
  std::string place;  // for errors: the file, "standard input", or the option that held the text
  std::string text;
};

// `argument` is JSON text if it starts with a bracket or a brace and no file has that name.
JsonArgument read_json_argument(const std::string& option, const std::string& argument);

// Errors name the place.
ToolList tools_in(const JsonArgument& argument);
Json json_in(const JsonArgument& argument);

// What --tools or --schema holds.
struct GivenTools {
  std::string place;  // for errors
  ToolList list;
};

// Empty if neither is given.
std::optional<GivenTools> given_tools(const std::optional<std::string>& tools,
                                      const std::optional<std::string>& schema = {});

// From the tools that were given, or else from those stored in the archive. It may hold none.
std::shared_ptr<const Toolbox> make_toolbox(std::optional<GivenTools> given,
                                            const OpenedModel& model,
                                            const api::Settings& settings);

}  // namespace needle::cli
