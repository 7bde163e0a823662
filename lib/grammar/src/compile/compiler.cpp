#include "compile/compiler.h"

#include "needle/formats/error.h"
#include "needle/grammar/schema/evaluate.h"

namespace needle::grammar {
namespace {

// A rule is charged this many steps, so that the limit on steps also bounds the memory.
constexpr std::size_t kStepsForRule = 100;

// The part of a term that constrains one type.
Demand part_for(const Term& term, Types type) {
  const auto is_silent = [&](const Node* node) { return (node->constrained & type) == 0; };
  Demand part{term.schemas, {}, static_cast<Types>(term.types & type)};
  if (type == schema::kArray || type == schema::kObject) part.hints = with_all_in_place(term.hints);
  for (Nodes* nodes : {&part.schemas, &part.hints}) std::erase_if(*nodes, is_silent);
  part.hints = normalised(std::move(part.hints));
  return part;
}

bool restricts(const Node* node) { return node != nullptr && !node->allows_everything(); }

}  // namespace

Compiler::Compiler(Workspace& workspace)
    : workspace_(workspace),
      rules_(workspace.rules),
      first_rule_(static_cast<RuleId>(rules_.rules.size())),
      first_shape_(static_cast<ShapeId>(rules_.shapes.size())) {}

RuleId Compiler::compile(const Node& root, Types types) {
  if (root.plain_integers) integer_spelling_ = Numbers::Spelling::digits;
  const RuleId rule = rule_for({.schemas = {&root}, .types = types});
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const auto [demand, id] = waiting_.front();
    std::vector<ShapeId> shapes = shapes_for(*demand);
    rules_.rules[id].shapes = std::move(shapes);
  }
  settle();
  return rule;
}

// The rule is filled in later, so a schema may refer to itself.
RuleId Compiler::rule_for(Demand demand) {
  spend(4 + demand.schemas.size() + demand.hints.size());
  demand.schemas = normalised(std::move(demand.schemas));
  demand.hints = normalised(std::move(demand.hints));
  // A hint can only add to the keys that some schema lists.
  std::erase_if(demand.hints, [&](const Node* hint) {
    return demand.schemas.empty() ||
           ((hint->constrained & (schema::kArray | schema::kObject)) == 0 &&
            hint->in_place().empty());
  });
  const auto [entry, is_new] = demands_.try_emplace(std::move(demand));
  if (is_new) {
    entry->second = add_rule({});
    waiting_.emplace_back(&entry->first, entry->second);
  }
  return entry->second;
}

RuleId Compiler::rule_for_value(const Json& value) {
  Alternatives only;
  add_value(value, only);
  return add_rule(finish(std::move(only)));
}

void Compiler::spend(std::size_t steps) {
  if (steps_.spend(steps)) return;
  fail(
      "combining the schemas takes more than the limit of {} steps; expected fewer subschemas, or "
      "fewer combinations of them",
      steps_.left == 0 ? kMaxSchemaSteps : kMaxTotalSchemaSteps);
}

RuleId Compiler::add_rule(std::vector<ShapeId> shapes) {
  spend(kStepsForRule);
  rules_.rules.push_back({std::move(shapes)});
  return static_cast<RuleId>(rules_.rules.size() - 1);
}

ShapeId Compiler::add_shape(Shape shape) {
  if (shape.is_container()) shape.depth = kNone;  // until settle()
  rules_.shapes.push_back(std::move(shape));
  return static_cast<ShapeId>(rules_.shapes.size() - 1);
}

std::vector<ShapeId> Compiler::shapes_for(const Demand& demand) {
  Alternatives alternatives;
  for (const Term& term : terms_of(demand, [&](std::size_t steps) { spend(steps); })) {
    spend(kStepsForRule + 4 * (term.schemas.size() + term.hints.size()));
    add_term(term, alternatives);
  }
  return finish(std::move(alternatives));
}

std::vector<ShapeId> Compiler::finish(Alternatives alternatives) {
  std::vector<ShapeId>& shapes = alternatives.shapes;
  if (!alternatives.literals.empty())
    shapes.push_back(add_shape({Strings(std::move(alternatives.literals))}));
  std::erase(shapes, kNone);
  std::ranges::sort(shapes);
  shapes.erase(std::unique(shapes.begin(), shapes.end()), shapes.end());
  return std::move(shapes);
}

void Compiler::add_term(const Term& term, Alternatives& out) {
  note_choices(term);
  for (const Node* node : term.schemas) note_dynamic_keywords(*node, term.types);
  for (const Node* node : term.schemas)
    if (!node->listed.empty()) return add_listed(term, node->listed[0], out);

  for (const Node* node : term.schemas) note_conditions(*node, term.types);

  const auto add = [&](Types type, ShapeId (Compiler::*make)(const Demand&)) {
    if ((term.types & type) == 0) return;
    const Demand part = part_for(term, type);
    out.shapes.push_back(shared_shape(part, [&] { return (this->*make)(part); }));
  };
  add(schema::kNumber, &Compiler::number_shape);
  add(schema::kString, &Compiler::string_shape);
  add(schema::kArray, &Compiler::array_shape);
  if (term.types & schema::kObject)
    out.shapes.push_back(object_shape(term, part_for(term, schema::kObject)));
  if (term.types & schema::kNull) out.shapes.push_back(word_shape("null"));
  if (term.types & schema::kBoolean)
    out.shapes.insert(out.shapes.end(), {word_shape("true"), word_shape("false")});
}

// With the values listed, every other keyword can be enforced by trying it on each of them.
void Compiler::add_listed(const Term& term, const schema::Listed& listed, Alternatives& out) {
  spend(4 * listed.values.size() * term.schemas.size());
  for (const Json& value : listed.values) {
    const auto fits = [&](const Node* node) { return schema::fits_own_keywords(*node, value); };
    if ((schema::type_of(value) & term.types) != 0 && std::ranges::all_of(term.schemas, fits))
      add_value(value, out);
  }
}

void Compiler::add_value(const Json& value, Alternatives& out) {
  if (value.is_string()) {
    spend(value.as_string().size());
    out.literals.push_back({value.as_string(), 0});
  } else if (value.is_number()) {
    out.shapes.push_back(exact_number_shape(value.number_spelling()));
  } else if (value.is_array()) {
    ArrayShape array{.rest = add_rule({})};
    for (const Json& item : value.as_array()) array.prefix.push_back(rule_for_value(item));
    array.count = {array.prefix.size(), array.prefix.size()};
    out.shapes.push_back(add_shape({std::move(array)}));
  } else if (value.is_object()) {
    ObjectShape object;
    std::vector<Literal> keys;
    for (const auto& [key, inner] : value.as_object()) {
      keys.push_back({key, object.required_count++});
      object.fields.push_back({rule_for_value(inner), true});
    }
    object.keys = object.required_keys = Strings(std::move(keys));
    out.shapes.push_back(add_shape({std::move(object)}));
  } else {
    out.shapes.push_back(word_shape(value.is_null() ? "null" : value.as_bool() ? "true" : "false"));
  }
}

void Compiler::note_choices(const Term& term) {
  for (const Term::Choice& choice : term.choices) {
    if (choice.taken == nullptr ||
        (choice.is_exclusive() && judged_choices_.emplace(choice.holder, term.types).second &&
         !has_exclusive_branches(*choice.holder, term.types, budget())))
      note(*choice.holder, choice.keyword());
  }
}

void Compiler::note_conditions(const Node& node, Types types) {
  if (node.negated != nullptr && (node.negated->types & types) != 0) note(node, "not");
  if (node.condition != nullptr && (restricts(node.then_schema) || restricts(node.else_schema)))
    note(node, "if");
  if ((types & schema::kArray) && node.contains != nullptr) note(node, "contains");
  if (types & schema::kObject)
    for (const schema::Dependency& dependency : node.dependencies) note(node, dependency.keyword);
}

// Those that depend on what other schemas did with the value.
void Compiler::note_dynamic_keywords(const Node& node, Types types) {
  for (const schema::DynamicReference& reference : node.dynamic_references)
    note(node, reference.keyword);
  if ((types & schema::kArray) && restricts(node.unevaluated_items)) note(node, "unevaluatedItems");
  if ((types & schema::kObject) && restricts(node.unevaluated_properties))
    note(node, "unevaluatedProperties");
}

ShapeId Compiler::array_shape(const Demand& demand) {
  const auto item_rule = [&](std::size_t index) {
    Demand item;
    for (const Node* node : demand.schemas) {
      item.schemas.push_back(node->item(index));
      item.hints.push_back(node->contains);
    }
    for (const Node* hint : demand.hints)
      item.hints.insert(item.hints.end(), {hint->item(index), hint->contains});
    return rule_for(std::move(item));
  };
  ArrayShape array{.rest = item_rule(SIZE_MAX)};
  for (const Node* node : demand.schemas) {
    while (array.prefix.size() < node->prefix_items.size())
      array.prefix.push_back(item_rule(array.prefix.size()));
    array.count.narrow(node->item_count);
    array.unique = array.unique || node->unique_items;
  }
  if (array.count.least > array.count.most) return kNone;
  const bool unique = array.unique;
  const ShapeId shape = add_shape({std::move(array)});
  if (unique) unique_arrays_.emplace_back(shape, demand.schemas);
  return shape;
}

}  // namespace needle::grammar
