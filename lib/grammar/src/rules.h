// A compiled grammar. A rule says what may stand at one place in the JSON, as a list of shapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "automata/numbers.h"
#include "automata/strings.h"

namespace needle::grammar {

using RuleId = std::uint32_t;
using ShapeId = std::uint32_t;

// Inside this many arrays and objects, only what the schema demands may be written. It may demand
// kMaxNeededDepth more, so the text stays within what the JSON parser reads.
inline constexpr std::uint32_t kMaxFreeDepth = 128;
inline constexpr std::uint32_t kMaxNeededDepth = 120;
static_assert(kMaxFreeDepth + kMaxNeededDepth + 2 < Json::kMaxDepth);

// null, true or false.
struct Word {
  std::string_view text;
};

struct ArrayShape {
  std::vector<RuleId> prefix;
  RuleId rest;
  Counts count;
  bool unique = false;  // among the items that are scalars

  RuleId item(std::size_t index) const { return index < prefix.size() ? prefix[index] : rest; }
};

struct ObjectShape {
  struct Field {
    RuleId value;
    bool required;
  };

  std::vector<Field> fields;  // by the label of the key
  Counts count;
  std::uint32_t required_count = 0;
  Strings keys;
  Strings required_keys;
  Strings shallow_keys;  // enough to reach count.least, with values less deep than this shape
};

struct Shape {
  std::variant<Word, Strings, Numbers, ArrayShape, ObjectShape> form;
  std::uint32_t depth = 0;  // the least nesting of a value, or kNone if there is no value

  template <typename Form>
  const Form* as() const {
    return std::get_if<Form>(&form);
  }
  bool is_container() const { return as<ArrayShape>() != nullptr || as<ObjectShape>() != nullptr; }
};

struct Rule {
  std::vector<ShapeId> shapes;  // sorted; each has a value
  std::uint32_t depth = kNone;  // the least of theirs
};

struct CallList {
  Strings names;  // each labelled with the rule for its arguments
  Counts count;
};

struct Rules {
  std::vector<Shape> shapes;
  std::vector<Rule> rules;

  // The heap memory that they hold. An automaton that several shapes use is counted once.
  std::size_t count_bytes() const;
};

// Where a grammar starts. Grammars for different subsets of one tool list share their rules.
struct Root {
  std::shared_ptr<const Rules> rules;
  std::size_t rule_bytes;  // rules->count_bytes(), which is too slow to repeat for each subset
  std::variant<RuleId, CallList> start;
};

}  // namespace needle::grammar
