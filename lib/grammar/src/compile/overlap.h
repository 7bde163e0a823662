// Proofs that no value fits two schemas at once. They go by types, listed values and required keys.
// False means only that no proof was found.
#pragma once

#include "automata/dfa.h"
#include "needle/grammar/compile/terms.h"

namespace needle::grammar {

// Whether no value that fits `term`, with its choices untaken, also fits `other`.
bool excludes(Term term, const Node& other, Budget& budget);

// Whether no value of `types` fits two branches of the schema's oneOf.
bool has_exclusive_branches(const Node& holder, Types types, Budget budget);

}  // namespace needle::grammar
