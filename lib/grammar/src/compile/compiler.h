// From a schema to rules. compiler.cpp has the outline and arrays, scalars.cpp and objects.cpp have
// those types, and settle.cpp removes what no value can satisfy.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "automata/dfa.h"
#include "needle/grammar/compile/terms.h"
#include "rules.h"

namespace needle::grammar {

// Steps to combine the parts of one schema, and of all those in a grammar; more is an Error.
// A plain subschema takes about 220, so the first leaves room for schema::kMaxSchemas of them.
inline constexpr std::size_t kMaxSchemaSteps = 60'000'000;
inline constexpr std::size_t kMaxTotalSchemaSteps = 120'000'000;
// Steps to build all the automata of a grammar; beyond them a keyword is not enforced.
inline constexpr std::size_t kMaxTotalAutomatonSteps = 30'000'000;

// What the schemas of one grammar share.
struct Workspace {
  Rules rules;
  Budget schema_steps{kMaxTotalSchemaSteps};
  Budget automaton_steps{kMaxTotalAutomatonSteps};
  std::map<std::string, std::shared_ptr<const Dfa>> patterns;  // null for one that is too large
};

// A keyword that is not enforced.
struct Gap {
  std::string pointer;
  std::string_view keyword;
  auto operator<=>(const Gap&) const = default;  // NOLINT(modernize-use-nullptr)
};

class Compiler {
 public:
  explicit Compiler(Workspace& workspace);

  // Call it once. The rule has no shapes if no value of `types` fits.
  RuleId compile(const Node& root, Types types);
  const std::set<Gap>& gaps() const { return gaps_; }
  // Pointers to the schemas whose format gave way to their pattern.
  const std::set<std::string>& void_formats() const { return void_formats_; }
  // Pointers to the properties that no value can satisfy, wherever they apply.
  std::vector<std::string> unsatisfiable_properties() const;

 private:
  // The shapes of one rule. Its listed strings will share one trie.
  struct Alternatives {
    std::vector<ShapeId> shapes;
    std::vector<Literal> literals;
  };
  struct ObjectPlan;

  RuleId rule_for(Demand demand);
  RuleId rule_for_value(const Json& value);
  RuleId add_rule(std::vector<ShapeId> shapes);
  ShapeId add_shape(Shape shape);
  void spend(std::size_t steps);
  std::vector<ShapeId> shapes_for(const Demand& demand);
  std::vector<ShapeId> finish(Alternatives alternatives);
  void add_term(const Term& term, Alternatives& out);
  void add_listed(const Term& term, const schema::Listed& listed, Alternatives& out);
  void add_value(const Json& value, Alternatives& out);
  void note_choices(const Term& term);
  void note_conditions(const Node& node, Types types);
  void note_dynamic_keywords(const Node& node, Types types);
  void note(const Node& node, std::string_view keyword) { gaps_.insert({node.pointer, keyword}); }
  Budget budget() { return {kMaxAutomatonSteps, &workspace_.automaton_steps}; }

  template <typename Make>
  ShapeId shared_shape(const Demand& demand, Make make) {
    const auto known = shapes_.find(demand);
    return known != shapes_.end() ? known->second : shapes_[demand] = make();
  }

  // Each returns kNone if it is plain that no value fits.
  ShapeId array_shape(const Demand& demand);
  ShapeId number_shape(const Demand& demand);
  ShapeId string_shape(const Demand& demand);
  ShapeId object_shape(const Term& term, const Demand& demand);

  ShapeId word_shape(std::string_view text);
  ShapeId exact_number_shape(const std::string& spelling);
  std::shared_ptr<const Dfa> pattern_dfa(const schema::Pattern& pattern);
  bool has_void_format(const Node& node);

  std::vector<std::string_view> keys_of_other_branches(const Term& term);
  ShapeId build_object(const ObjectPlan& plan);
  RuleId rule_for_key(const ObjectPlan& plan, std::string_view key);
  Strings allowed_names(const ObjectPlan& plan);
  void add_unnamed_keys(const ObjectPlan& plan, ObjectShape& object);

  void settle();
  void settle_uniqueness(ArrayShape& array, const Nodes& schemas);
  bool has_value(Shape& shape);
  Strings keys_with_values(const ObjectShape& object);

  Workspace& workspace_;
  Rules& rules_;
  RuleId first_rule_;  // those before are other schemas'
  ShapeId first_shape_;
  Budget steps_{kMaxSchemaSteps, &workspace_.schema_steps};
  Numbers::Spelling integer_spelling_ = Numbers::Spelling::digits_or_point_zero;
  std::set<Gap> gaps_;
  std::set<std::string> void_formats_;
  std::map<std::string_view, std::set<RuleId>> property_rules_;  // by the property's pointer

  std::map<Demand, RuleId> demands_;
  std::deque<std::pair<const Demand*, RuleId>> waiting_;
  std::map<Demand, ShapeId> shapes_;
  std::map<std::pair<Demand, std::vector<std::string_view>>, ShapeId> objects_;
  std::map<std::string_view, ShapeId> by_spelling_;
  std::set<std::pair<const Node*, Types>> judged_choices_;
  std::vector<std::pair<ShapeId, Nodes>> unique_arrays_;
};

// Proofs that no value fits two schemas at once. They go by types, listed values and required keys.
// False means only that no proof was found.

// Whether no value that fits `term`, with its choices untaken, also fits `other`.
bool excludes(Term term, const Node& other, Budget& budget);

// Whether no value of `types` fits two branches of the schema's oneOf.
bool has_exclusive_branches(const Node& holder, Types types, Budget budget);

}  // namespace needle::grammar
