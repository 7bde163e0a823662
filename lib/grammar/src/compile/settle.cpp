// Finds the shapes that have a value, from the shallowest up, and removes every way into the rest.
// After this, every value that a rule allows to begin can also be finished.
#include "compile/compiler.h"
#include "needle/formats/error.h"

namespace needle::grammar {
namespace {

// Bounds on the number of distinct scalars in a rule, counted up to `enough`. They differ because
// two shapes of one type may overlap.
Counts count_scalars(const Rules& rules, const Rule& rule, std::size_t enough) {
  Counts words{0, 0};
  Counts strings{0, 0};
  Counts numbers{0, 0};
  const auto include = [enough](Counts& total, std::size_t count) {
    total = {std::max(total.least, count), std::min(total.most + count, enough)};
  };
  std::set<Decimal> single_numbers;
  for (const ShapeId id : rule.shapes) {
    const Shape& shape = rules.shapes[id];
    if (shape.as<Word>() != nullptr) words.least = ++words.most;
    if (const auto* some = shape.as<Strings>()) include(strings, some->count(enough));
    if (const auto* some = shape.as<Numbers>()) {
      if (const auto only = some->only_value())
        single_numbers.insert(*only);
      else
        include(numbers, some->count(enough));
    }
  }
  include(numbers, single_numbers.size());
  return {words.least + strings.least + numbers.least, words.most + strings.most + numbers.most};
}

}  // namespace

void Compiler::settle_uniqueness(ArrayShape& array, const Nodes& schemas) {
  if (array.count.most <= 1) return;
  const Rule& item = rules_.rules[array.rest];
  const bool scalars_only = std::ranges::none_of(
      item.shapes, [&](ShapeId id) { return rules_.shapes[id].is_container(); });

  // Enforces uniqueItems only if there are enough distinct values to reach the minimum length.
  const std::size_t needed = std::min<std::size_t>(array.count.least, UINT32_MAX);
  const Counts values = needed > 1 ? count_scalars(rules_, item, needed) : Counts{1};
  array.unique = array.prefix.empty() && values.least >= needed;
  if (array.prefix.empty() && scalars_only && values.most < needed) {
    array.rest = add_rule({});
  } else if (!array.unique || !scalars_only) {
    for (const Node* node : schemas)
      if (node->unique_items) note(*node, "uniqueItems");
  }
}

Strings Compiler::keys_with_values(const ObjectShape& object) {
  const auto has_value = [&](const ObjectShape::Field& field) {
    return rules_.rules[field.value].depth != kNone;
  };
  if (std::ranges::all_of(object.fields, has_value)) return object.keys;
  auto keys = object.keys.restricted([&](Label key) { return has_value(object.fields[key]); },
                                     {kMaxAutomatonSteps});
  if (!keys) fail("\"propertyNames\" needs more than the limit of {} steps", kMaxAutomatonSteps);
  return std::move(*keys);
}

// Whether the rules that have a value so far are enough to give this shape one.
bool Compiler::has_value(Shape& shape) {
  const auto is_ready = [&](RuleId rule) { return rules_.rules[rule].depth != kNone; };
  if (const auto* array = shape.as<ArrayShape>()) {
    for (std::size_t i = 0; i < array->count.least && i <= array->prefix.size(); ++i)
      if (!is_ready(array->item(i))) return false;
    return true;
  }
  auto& object = std::get<ObjectShape>(shape.form);
  for (const ObjectShape::Field& field : object.fields)
    if (field.required && !is_ready(field.value)) return false;
  if (object.count.least <= object.required_count) return true;
  object.shallow_keys = keys_with_values(object);
  return object.shallow_keys.count(object.count.least) == object.count.least;
}

void Compiler::settle() {
  for (const auto& [id, schemas] : unique_arrays_)
    settle_uniqueness(std::get<ArrayShape>(rules_.shapes[id].form), schemas);

  const std::span<Rule> rules = std::span(rules_.rules).subspan(first_rule_);
  const std::span<Shape> shapes = std::span(rules_.shapes).subspan(first_shape_);
  for (std::uint32_t depth = 1;; ++depth) {
    for (Rule& rule : rules)
      for (const ShapeId id : rule.shapes)
        rule.depth = std::min(rule.depth, rules_.shapes[id].depth);
    bool grew = false;
    for (Shape& shape : shapes) {
      if (shape.depth != kNone || !has_value(shape)) continue;
      shape.depth = depth;
      grew = true;
    }
    if (!grew) break;
    if (depth > kMaxNeededDepth)
      fail("the schema requires values nested deeper than the limit of {}", kMaxNeededDepth);
  }

  for (Rule& rule : rules)
    std::erase_if(rule.shapes, [&](ShapeId id) { return rules_.shapes[id].depth == kNone; });
  for (Shape& shape : shapes)
    if (auto* object = std::get_if<ObjectShape>(&shape.form); object && shape.depth != kNone)
      object->keys = keys_with_values(*object);
}

}  // namespace needle::grammar
