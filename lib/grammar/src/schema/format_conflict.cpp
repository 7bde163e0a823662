#include "schema/format_conflict.h"

#include <array>

#include "automata/regex_dfa.h"
#include "needle/grammar/schema/pcre.h"

namespace needle::schema {

bool pattern_contradicts_format(const Node& node) {
  using namespace grammar;
  if (node.pattern == nullptr || !node.format) return false;
  const std::optional<Dfa> pattern = search_dfa(node.pattern->syntax(), {kMaxAutomatonSteps});
  if (!pattern) return false;
  const std::optional<Dfa> both = product(std::array{&*pattern, format_dfa(*node.format).get()},
                                          label_in_both, {kMaxAutomatonSteps});
  return both && both->size() == 0;
}

}  // namespace needle::schema
