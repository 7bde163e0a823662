#include "tool_options.h"

#include <filesystem>

#include "needle/formats/error.h"
#include "needle/formats/file.h"

namespace needle::cli {

JsonArgument read_json_argument(const std::string& option, const std::string& argument) {
  const std::size_t start = argument.find_first_not_of(" \t\r\n");
  const bool bracketed =
      start != std::string::npos && (argument[start] == '[' || argument[start] == '{');
  std::error_code no_such_file;
  if (bracketed && !std::filesystem::exists(argument, no_such_file)) return {option, argument};
  return {argument == "-" ? "standard input" : argument, read_text_file(argument)};
}

std::vector<Tool> tools_in(const JsonArgument& argument) {
  return within(argument.place, [&] { return parse_tools(argument.text); });
}

Json json_in(const JsonArgument& argument) {
  return within(argument.place, [&] { return Json::parse(argument.text); });
}

}  // namespace needle::cli
