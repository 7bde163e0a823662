// The built-in demo: a toy model that knows five tools.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "needle/formats/bytes.h"
#include "needle/grammar/tool_list.h"

namespace needle::demo {

inline constexpr std::string_view kName = "demo";

// An archive that stores those tools.
Blob archive();

// For whoever offers it any other.
std::optional<std::string> warning_about(std::span<const Tool> tools);

}  // namespace needle::demo
