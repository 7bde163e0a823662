// A tool list stored after an archive's last tensor, where other readers never look.
// docs/format.md has the layout.
#pragma once

#include <cstdint>
#include <string_view>

#include "needle/formats/bytes.h"

namespace needle {

// How tools are written in a prompt. The numbers are those in the trailer.
enum class ToolStyle : std::uint32_t { verbatim = 0, vendor = 1, tidy = 2 };

std::string_view to_string(ToolStyle style);
ToolStyle tool_style_named(std::string_view name);  // an Error for any other name

struct Trailer {
  std::string_view tools;  // JSON text
  ToolStyle style = ToolStyle::verbatim;
};

// What a model that was tuned without the day stores, if it has no tools of its own. An archive
// with any list is not told the day.
inline constexpr std::string_view kNoStoredTools = "[]";

Bytes make_trailer(std::string_view tools, ToolStyle style = ToolStyle::verbatim);

// `bytes` is everything after the last tensor. The result points into it.
Trailer read_trailer(ByteSpan bytes);

}  // namespace needle
