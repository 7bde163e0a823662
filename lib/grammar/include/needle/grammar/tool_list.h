// Tool lists, as the various APIs write them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/json.h"

namespace needle {

inline constexpr std::size_t kMaxTools = 10'000;

struct Tool {
  std::string name;
  // A JSON Schema. Flat parameters are rewritten as one, and a tool without any takes only {}.
  Json parameters;
  // What the model reads: name, description and parameters as they were given, in compact JSON.
  std::string rendered;
  // Regular expressions. A request that matches one must be answered with a call to this tool.
  std::vector<std::string> triggers;
  // The whole declaration less its triggers, if that has keys which `rendered` leaves out.
  std::string declared;
  bool extracts = false;  // its input is a text to take values from, and not a request
  std::string description;

  // The "namespace" that holds it in OpenAI's Responses API, and its name there. If a tool outside
  // that group has the same name, `name` may be both, joined by two underscores.
  struct Origin {
    std::string group;
    std::string name;
  };
  std::optional<Origin> origin;
  std::optional<bool> is_read_only;  // MCP's readOnlyHint, if it is given
  bool is_destructive = false;       // its destructiveHint is true
};

struct ToolList {
  struct Unreadable {
    std::size_t place;  // among the tools and these
    std::string text;   // the entry, in compact JSON
    std::string reason;
  };

  std::vector<Tool> tools;
  std::vector<Unreadable> unreadable;  // with any exact repeat of an earlier tool
  std::vector<std::string> warnings;   // of entries that are no function, and of missing pages

  // An Error for the first that cannot be read.
  void expect_all_readable() const;
};

// Reads an array of tools or a single one, bare or in the wrappers of OpenAI, Anthropic, MCP and
// Gemini. A string stands for the text that it holds. The list may be empty. Different tools with
// one name are an Error, and so is a list that has only entries that are no function.
ToolList read_tool_list(const Json& list);

// The same from text, which may also be several values one after another, on any lines.
ToolList read_tool_text(std::string_view text);

// The tools alone. One that cannot be read is an Error.
std::vector<Tool> parse_tools(const Json& list);
std::vector<Tool> parse_tools(std::string_view text);
inline std::vector<Tool> parse_tools(const std::string& text) {
  return parse_tools(std::string_view(text));
}
inline std::vector<Tool> parse_tools(const char* text) {
  return parse_tools(std::string_view(text));
}

// The tool that extracts an instance of `schema`, which must describe an object. It is named by
// the schema's title, or else "extract".
Tool tool_from_schema(const Json& schema);

// Rewrites a schema so that its "time" and "date-time" values may lack an offset from UTC.
void allow_local_times(Json& schema);

}  // namespace needle
