// The shapes of objects.
//
// An object with "properties" takes only the keys that its schemas name, unless they say that it
// takes others. That is stricter than JSON Schema, and keeps a model from inventing arguments.
#include "automata/regex_dfa.h"
#include "compile/compiler.h"
#include "needle/grammar/schema/evaluate.h"
#include "needle/grammar/schema/pcre.h"

namespace needle::grammar {
namespace {

// Comparing every pair of branches is worth its time up to this many.
constexpr std::size_t kMaxComparedBranches = 64;

bool is_false(const Node* node) { return node != nullptr && node->types == 0; }
bool admits_some(const Node* node) { return node != nullptr && node->types != 0; }

bool forbids_other_keys(const Node* node) {
  return is_false(node->additional_properties) && node->pattern_properties.empty();
}

bool invites_other_keys(const Node* node) {
  return admits_some(node->additional_properties) || admits_some(node->unevaluated_properties) ||
         node->property_names != nullptr || node->hides_keys;
}

std::vector<std::string_view> keys_named_by(const Node& node) {
  std::vector<std::string_view> keys = node.required;
  for (const auto& property : node.properties) keys.push_back(property.first);
  for (const schema::Dependency& dependency : node.dependencies) {
    keys.push_back(dependency.key);
    keys.insert(keys.end(), dependency.required.begin(), dependency.required.end());
  }
  return keys;
}

// The hints for the value of `key`, or of a key that none of `hints` names.
Nodes hints_for_value(const Nodes& hints, std::optional<std::string_view> key) {
  Nodes inner;
  for (const Node* hint : hints) {
    const auto named = key ? hint->properties.find(*key) : hint->properties.end();
    inner.push_back(named != hint->properties.end() ? named->second : hint->additional_properties);
    for (const schema::PatternProperty& patterned : hint->pattern_properties)
      inner.push_back(patterned.schema);
  }
  return inner;
}

}  // namespace

struct Compiler::ObjectPlan {
  ObjectPlan(const Demand& demand, const std::vector<std::string_view>& other_keys)
      : schemas(demand.schemas), hints(demand.hints) {
    for (const std::string_view key : other_keys) names.emplace(key, false);
    bool lists_keys = false;
    bool invites_others = false;
    for (const Node* node : schemas) {
      for (const std::string_view key : keys_named_by(*node)) names.emplace(key, false);
      for (const std::string_view key : node->required) names[key] = true;
      count.narrow(node->property_count);
      lists_keys = lists_keys || node->has_properties || is_false(node->unevaluated_properties);
      invites_others = invites_others || invites_other_keys(node);
      has_patterns = has_patterns || !node->pattern_properties.empty();
    }
    for (const Node* hint : hints) {
      for (const std::string_view key : keys_named_by(*hint)) names.emplace(key, false);
      invites_others =
          invites_others || invites_other_keys(hint) || !hint->pattern_properties.empty();
    }
    is_open = !lists_keys || invites_others || count.least > names.size();
  }

  bool takes_unnamed_keys() const {
    return (is_open || has_patterns) && std::ranges::none_of(schemas, forbids_other_keys);
  }

  const Nodes& schemas;
  const Nodes& hints;
  std::map<std::string_view, bool> names;  // and whether each is required
  Counts count;
  bool has_patterns = false;
  bool is_open;  // to keys that have no name and match no pattern
};

ShapeId Compiler::object_shape(const Term& term, const Demand& demand) {
  std::pair key(demand, keys_of_other_branches(term));
  if (const auto known = objects_.find(key); known != objects_.end()) return known->second;
  const ShapeId shape = build_object(ObjectPlan(demand, key.second));
  return objects_[std::move(key)] = shape;
}

// An object may fit several branches of an anyOf, so it may also have the keys that the others
// name. That leaves out branches which it cannot fit, and the required keys of a oneOf's other
// branches, since with those it would fit two.
std::vector<std::string_view> Compiler::keys_of_other_branches(const Term& term) {
  if (term.choices.empty() || std::ranges::any_of(term.schemas, forbids_other_keys)) return {};
  Term object{{.schemas = term.schemas, .types = schema::kObject}};
  Budget steps = budget();
  std::set<std::string_view> keys;
  for (const Term::Choice& choice : term.choices) {
    if (choice.taken == nullptr || choice.branches->size() > kMaxComparedBranches) continue;
    for (const Node* branch : *choice.branches) {
      if (branch == choice.taken || excludes(object, *branch, steps)) continue;
      for (const Node* node : with_all_in_place({branch})) {
        spend(1 + node->properties.size());
        for (const std::string_view key : keys_named_by(*node))
          if (!choice.is_exclusive() || std::ranges::count(node->required, key) == 0)
            keys.insert(key);
      }
    }
  }
  return {keys.begin(), keys.end()};
}

ShapeId Compiler::build_object(const ObjectPlan& plan) {
  ObjectShape object{.count = plan.count};
  std::vector<Literal> keys;
  std::vector<Literal> required_keys;
  for (const auto& [key, required] : plan.names) {
    keys.push_back({key, static_cast<Label>(object.fields.size())});
    spend(key.size());
    if (required) required_keys.push_back(keys.back());
    object.fields.push_back({rule_for_key(plan, key), required});
  }

  if (std::max(plan.count.least, required_keys.size()) > plan.count.most) return kNone;

  object.required_count = static_cast<std::uint32_t>(required_keys.size());
  object.required_keys = Strings(std::move(required_keys));
  object.keys = Strings(std::move(keys));
  if (plan.takes_unnamed_keys()) add_unnamed_keys(plan, object);
  return add_shape({std::move(object)});
}

RuleId Compiler::rule_for_key(const ObjectPlan& plan, std::string_view key) {
  Demand value{.hints = hints_for_value(plan.hints, key)};
  for (const Node* node : plan.schemas) {
    const std::size_t before = value.schemas.size();
    if (const auto named = node->properties.find(key); named != node->properties.end())
      value.schemas.push_back(named->second);
    for (const auto& [pattern, schema] : node->pattern_properties)
      if (pattern->search(key).value_or(false)) value.schemas.push_back(schema);
    if (value.schemas.size() == before) value.schemas.push_back(node->additional_properties);
    if (node->property_names != nullptr && !schema::fits(*node->property_names, key))
      value.types = 0;
  }
  const RuleId rule = rule_for(std::move(value));
  for (const Node* node : plan.schemas)
    if (const auto named = node->properties.find(key); named != node->properties.end())
      property_rules_[named->second->pointer].insert(rule);
  return rule;
}

std::vector<std::string> Compiler::unsatisfiable_properties() const {
  std::vector<std::string> pointers;
  for (const auto& [pointer, rules] : property_rules_)
    if (std::ranges::all_of(rules, [&](RuleId id) { return rules_.rules[id].shapes.empty(); }))
      pointers.emplace_back(pointer);
  return pointers;
}

// What "propertyNames" allows.
Strings Compiler::allowed_names(const ObjectPlan& plan) {
  Demand name{.types = schema::kString};
  for (const Node* node : plan.schemas)
    if (node->property_names != nullptr) name.schemas.push_back(node->property_names);
  std::vector<ShapeId> shapes = shapes_for(name);
  if (shapes.size() > 1) {
    for (const Node* node : plan.schemas)
      if (node->property_names != nullptr) note(*node, "propertyNames");
    shapes = shapes_for({.types = schema::kString});
  }
  return shapes.empty() ? Strings(std::vector<Literal>()) : *rules_.shapes[shapes[0]].as<Strings>();
}

// Makes one automaton of the names, the allowed names and the patterns. Each set of patterns that a
// key can match becomes a field.
void Compiler::add_unnamed_keys(const ObjectPlan& plan, ObjectShape& object) {
  const Strings allowed = allowed_names(plan);
  std::vector<const Dfa*> parts{&object.keys.dfa(), &allowed.dfa()};
  std::vector<bool> exact{true, true};
  for (const Node* node : plan.schemas) {
    for (const schema::PatternProperty& patterned : node->pattern_properties) {
      const std::shared_ptr<const Dfa> dfa = pattern_dfa(*patterned.pattern);
      parts.push_back(dfa ? dfa.get() : any_text_dfa().get());
      exact.push_back(dfa && is_regular(patterned.pattern->syntax()));
      if (!exact.back()) note(*node, "patternProperties");
    }
  }

  const auto add_field = [&](Nodes schemas) {
    const RuleId value = rule_for({std::move(schemas), hints_for_value(plan.hints, std::nullopt)});
    object.fields.push_back({value, false});
    return static_cast<Label>(object.fields.size() - 1);
  };
  const auto field_for_matches = [&](std::span<const Label> labels) {
    Nodes schemas;
    bool matches_any = false;
    std::size_t part = 2;
    for (const Node* node : plan.schemas) {
      bool covered = false;
      for (const schema::PatternProperty& patterned : node->pattern_properties) {
        const bool matches = labels[part] != kNone;
        if (matches && exact[part]) schemas.push_back(patterned.schema);
        covered = covered || matches;
        ++part;
      }
      if (!covered) schemas.push_back(node->additional_properties);
      matches_any = matches_any || covered;
    }
    const bool allows = (plan.is_open || matches_any) && std::ranges::none_of(schemas, is_false);
    return allows ? add_field(std::move(schemas)) : kNone;
  };
  std::map<std::vector<Label>, Label> fields;
  const auto label_of = [&](std::span<const Label> labels) {
    if (labels[0] != kNone || labels[1] == kNone) return labels[0];
    const auto [entry, is_new] = fields.try_emplace({labels.begin(), labels.end()});
    if (is_new) entry->second = field_for_matches(labels);
    return entry->second;
  };
  const auto keys_from = [](std::optional<Dfa> dfa, Counts lengths, Budget steps) {
    return dfa ? Strings::make(std::make_shared<const Dfa>(std::move(*dfa)), lengths, steps)
               : std::nullopt;
  };
  auto keys = keys_from(product(parts, label_of, budget()), allowed.lengths(), budget());

  if (!keys) {  // too large: any other key, with any value
    for (const Node* node : plan.schemas) {
      if (!node->pattern_properties.empty()) note(*node, "patternProperties");
      if (node->property_names != nullptr) note(*node, "propertyNames");
    }
    const Label other = plan.has_patterns ? add_field({}) : field_for_matches({});
    const auto named_or_other = [&](std::span<const Label> labels) {
      return labels[0] != kNone ? labels[0] : other;
    };
    keys = keys_from(product(std::span(parts).first(1), named_or_other, {SIZE_MAX}), {}, budget());
  }
  object.keys = std::move(keys.value());
}

}  // namespace needle::grammar
