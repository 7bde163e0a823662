// Values that the grammar chose against the model.
#pragma once

#include <optional>

#include "grounding.h"
#include "needle/guard/guard.h"

namespace needle::guard {

// Most overruling only mends the syntax, and has no objection. Nor has a value that the sources
// bear out, however it came about.
std::optional<Objection> objection_to(const Overrule& overrule, const Argument& argument,
                                      const Sources& sources);

}  // namespace needle::guard
