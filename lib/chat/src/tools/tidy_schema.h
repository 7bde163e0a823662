// A schema in the shape that upstream's @needle.tool decorator writes, which is what the models saw
// in training.
#pragma once

#include "needle/formats/json.h"

namespace needle::chat {

// Puts each simple reference's target in its place, which leaves the meaning as it was. A reference
// stays if it is recursive, has other constraints beside it, or would make the schema far larger.
void inline_references(Json& schema);

// Whether the schema says in so many words that null will do, as well as something else.
bool is_nullable(const Json& schema);

// For the prompt only: it leaves out what the model need not be told, such as titles.
Json tidy_schema(Json schema);

}  // namespace needle::chat
