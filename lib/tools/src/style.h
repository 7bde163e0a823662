// A tool as the model is shown it, which may differ from how its caller wrote it.
#pragma once

#include <span>

#include "needle/formats/cact/trailer.h"
#include "needle/tools/offer.h"

namespace needle {

// In the order of `tools`. Only generation 3 has its names changed. No two get the same name.
std::vector<ShownTool> show_tools(std::span<const Tool> tools, ToolStyle style, int generation);

// getHTTPResponse gives get_http_response. A name with any character outside ASCII stays as it is.
std::string snake_case(std::string_view name);

// Puts each simple reference's target in its place, which leaves the meaning as it was. A reference
// stays if it is recursive, has other constraints beside it, or would make the schema far larger.
void inline_references(Json& schema);

// Whether the schema says in so many words that null will do, as well as something else.
bool is_nullable(const Json& schema);

// A schema in the shape that upstream's @needle.tool decorator writes, which is what the models saw
// in training. It is for the prompt only: it leaves out what the model need not be told, such as
// titles.
Json tidy_schema(Json schema);

}  // namespace needle
