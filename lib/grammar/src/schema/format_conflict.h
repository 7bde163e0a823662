// Authors write "format": "time" as a label, beside a pattern such as ^\d\d:\d\d$ that says what
// they mean. The pattern then wins, in the grammar and in validation alike.
#pragma once

#include "needle/grammar/schema/node.h"

namespace needle::schema {

// Whether the schema has both, and no text can fit the two. It builds automata, so ask only once
// the format is in the way. False if finding out would take too long.
bool pattern_contradicts_format(const Node& node);

}  // namespace needle::schema
