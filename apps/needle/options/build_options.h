// What `needle build`, `needle finetune` and `needle eval` share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "needle/eval/cases.h"
#include "needle/export/build.h"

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
std::vector<std::string> store_tools(const ToolList& given, ToolStyle style, int generation,
                                     BuildOptions& options);

// Adds a file's cases. It is an Error if it has none.
void read_cases(const std::string& path, EvalCases& cases);

// Large blocks that are freed are kept for the next step. The system would clear each anew.
void keep_freed_memory();

}  // namespace needle::cli
