// A tool as the model is shown it, which may differ from how its caller wrote it.
#pragma once

#include <string_view>

#include "needle/chat/tools/key_map.h"
#include "needle/formats/cact/trailer.h"
#include "needle/grammar/tool_list.h"

namespace needle::chat {

struct ShownTool {
  Tool tool;  // its `parameters` are for the grammar, and its `rendered` text for the prompt
  KeyMap keys;
  bool takes_date = false;
};

// In the order of `tools`. Only generation 3 has its names changed. No two get the same name.
std::vector<ShownTool> show_tools(std::span<const Tool> tools, ToolStyle style, int generation);

}  // namespace needle::chat
