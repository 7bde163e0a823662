// The arguments of --tools and --schema: a file, "-" for standard input, or JSON text.
#pragma once

#include <string>
#include <vector>

#include "needle/formats/json.h"
#include "needle/grammar/tool_list.h"

namespace needle::cli {

struct JsonArgument {
  std::string place;  // for errors: the file, "standard input", or the option that held the text
  std::string text;
};

// `argument` is JSON text if it starts with a bracket or a brace and no file has that name.
JsonArgument read_json_argument(const std::string& option, const std::string& argument);

// Errors name the place.
ToolList tools_in(const JsonArgument& argument);
ToolList readable_tools_in(const JsonArgument& argument);  // one that is not is an Error
Json json_in(const JsonArgument& argument);

}  // namespace needle::cli
