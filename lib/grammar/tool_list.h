// Tool lists, as the various APIs write them.
#pragma once

#include <cstddef>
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
};

// Reads an array of tools or a single one, bare or in the wrappers of OpenAI, Anthropic, MCP and
// Gemini. A string stands for the text that it holds. The list may be empty. Two tools with one
// name are an Error.
std::vector<Tool> parse_tools(const Json& list);

// The same from text, which may also be JSON Lines.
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

}  // namespace needle
