// Two hints that a valid call may still be the wrong one. They only report.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/json.h"
#include "needle/grammar/tool_list.h"

namespace needle {

// "tool.key", "tool.key.inner" or "tool.key[0]" for each number, and each string over two bytes,
// that none of `inputs` contains. ASCII case, spaces, hyphens and underscores are ignored, and what
// an enum or a const fixes is exempt. The calls are valid.
std::vector<std::string> ungrounded_arguments(const Json::Array& calls, std::span<const Tool> tools,
                                              std::span<const std::string_view> inputs);

// Whether the text has "don't", "do not", "never" or the like.
bool has_negation(std::string_view text);

}  // namespace needle
