#include "options/tool_options.h"

#include <filesystem>

#include "needle/formats/error.h"
#include "needle/formats/io/file.h"
#include "needle/formats/text/trim.h"

namespace needle::cli {

JsonArgument read_json_argument(const std::string& option, const std::string& argument) {
  const std::string_view text = trimmed(argument);
  const bool bracketed = text.starts_with('[') || text.starts_with('{');
  std::error_code no_such_file;
  if (bracketed && !std::filesystem::exists(argument, no_such_file)) return {option, argument};
  return {input_name(argument), read_text_file(argument)};
}

ToolList tools_in(const JsonArgument& argument) {
  return within(argument.place, [&] { return read_tool_text(argument.text); });
}

ToolList readable_tools_in(const JsonArgument& argument) {
  ToolList list = tools_in(argument);
  within(argument.place, [&] { list.expect_all_readable(); });
  return list;
}

Json json_in(const JsonArgument& argument) {
  return within(argument.place, [&] { return Json::parse(argument.text); });
}

}  // namespace needle::cli
