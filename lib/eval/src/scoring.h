#pragma once

#include "needle/formats/json.h"

namespace needle {

// Whether two lists hold the same calls, as upstream's harness has it. The order of calls and of
// keys is ignored, and so is the case of names and string values; 1.0 equals 1.
// Beyond that, accents may be composed or not, and a key whose value is null counts as absent.
bool same_calls(const Json::Array& a, const Json::Array& b);

// The same for two calls, or two values inside them.
bool same_value(const Json& a, const Json& b);

}  // namespace needle
