// The built-in demo: a toy model that knows five tools.
#pragma once

#include "needle/formats/bytes.h"

namespace needle::demo {

extern const ByteSpan kArchive;  // gen3/demo.cact
extern const ByteSpan kTools;    // tools.json

}  // namespace needle::demo
