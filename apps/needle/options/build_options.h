// What `needle build` and `needle finetune` share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "needle/export/build.h"
#include "needle/grammar/tool_list.h"

namespace needle::cli {

struct WidthFlags {
  std::optional<std::string> bits;
  std::optional<std::string> bits_map;

  // One that cannot be read is a UsageError.
  std::optional<BitsMap> map() const;
};

// `by_default` ends the help. Returns the two options.
std::pair<Option, Option> add_width_options(Command& command, WidthFlags& flags,
                                            const std::string& by_default);

// Puts the list in `options`. One that could never be used is refused now. Returns the warnings.
std::vector<std::string> store_tools(const ToolList& given, const std::optional<std::string>& style,
                                     int generation, BuildOptions& options);

// A UsageError if `out` is that input, which `role` names.
void expect_not_input(const std::string& out, std::string_view role,
                      const std::optional<std::string>& input);

// Large blocks that are freed are kept for the next step. The system would clear each anew.
void keep_freed_memory();

}  // namespace needle::cli
