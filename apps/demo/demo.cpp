#include "demo.h"

#include <algorithm>

#include "demo_files.h"
#include "needle/formats/cact/trailer.h"

namespace needle::demo {

Blob archive() {
  Bytes bytes(std::begin(kArchive), std::end(kArchive));
  append_bytes(bytes,
               make_trailer(bytes, {Json::parse(text_of(kTools)).dump(), ToolStyle::verbatim}));
  return Blob::owning(std::move(bytes));
}

std::optional<std::string> warning_about(std::span<const Tool> tools) {
  static const std::vector<Tool> known = parse_tools(text_of(kTools));
  for (const Tool& tool : tools)
    if (std::ranges::find(known, tool.name, &Tool::name) == known.end())
      return fmt::format(
          "the demo is a toy that knows five tools, and {} is not one of them; `needle pull` "
          "fetches a real model",
          tool.name);
  return std::nullopt;
}

}  // namespace needle::demo
