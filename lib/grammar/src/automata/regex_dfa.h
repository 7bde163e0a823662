// Automata for patterns and formats. Each labels what it accepts with 0.
#pragma once

#include <memory>
#include <optional>

#include "automata/dfa.h"
#include "needle/grammar/schema/formats.h"
#include "needle/grammar/schema/node.h"
#include "needle/grammar/schema/regex.h"

namespace needle::grammar {

// Accepts the texts in which `regex` matches anywhere, and more unless is_regular(regex).
std::optional<Dfa> search_dfa(const schema::Regex& regex, Budget budget);

// Whether it does without lookaround, word boundaries, atomic groups and backreferences.
bool is_regular(const schema::Regex& regex);

// Made once, when first asked for. A host name's length is left to the caller.
const std::shared_ptr<const Dfa>& format_dfa(schema::Format format);
const std::shared_ptr<const Dfa>& any_text_dfa();

// Authors write "format": "time" as a label, beside a pattern such as ^\d\d:\d\d$ that says what
// they mean. The pattern then wins, in the grammar and in validation alike.
//
// Whether the schema has both, and no text can fit the two. It builds automata, so ask only once
// the format is in the way. False if finding out would take too long.
bool pattern_contradicts_format(const schema::Node& node);

}  // namespace needle::grammar
