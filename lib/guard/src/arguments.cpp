#include "arguments.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "needle/grammar/compile/terms.h"
#include "needle/grammar/schema/evaluate.h"

namespace needle::guard {
namespace {

using grammar::with_all_in_place;
using schema::Node;
using schema::Nodes;

const Unit* only_unit_in(const Words& words) {
  const Unit* found = nullptr;
  for (const Word& word : words) {
    // In a schema these mean a minimum, a variable or an ordinal more often than a unit.
    if (is_one_of(word.text, "min second s m c f g h l day month year")) continue;
    const Unit* unit = unit_named(word.text);
    if (unit == nullptr || unit == found) continue;
    const bool is_scale = found != nullptr && found->dimension == unit->dimension;
    if (is_scale && !unit->is_exact()) continue;
    if (found != nullptr && (!is_scale || found->is_exact())) return nullptr;
    found = unit;
  }
  return found;
}

void read_schemas(Argument& argument) {
  for (const Node* node : with_all_in_place(argument.schemas)) {
    if (node->types != schema::kAnyType && (node->types & schema::kNumber) != 0)
      argument.takes_numbers = true;
    for (const schema::Bound& bound : node->lower_bounds) argument.least = bound.value.to_double();
    for (const schema::Bound& bound : node->upper_bounds) argument.most = bound.value.to_double();
    argument.longest = std::min(argument.longest, node->length.most);
    for (const schema::Listed& listed : node->listed) argument.options += listed.values.size();
    const Json* description = node->source->find("description");
    if (argument.description.empty() && description != nullptr && description->is_string())
      argument.description = words_of(description->as_string());
  }
  argument.unit = only_unit_in(argument.key);
  argument.is_named_for_unit = argument.unit != nullptr;
  if (argument.unit == nullptr) argument.unit = only_unit_in(argument.description);
}

class Collector {
 public:
  Collector(const Node& root, const Json& arguments, std::vector<Argument>& out) : out_(out) {
    std::vector<const Json*> listed;
    schema::evaluate(root, arguments, &listed);
    listed_.insert(listed.begin(), listed.end());
    add({.value = &arguments, .schemas = {&root}, .is_required = true});
  }

 private:
  void add(Argument argument) {
    std::erase(argument.schemas, nullptr);
    argument.is_listed = argument.is_listed || listed_.contains(argument.value);
    if (argument.value != nullptr && argument.value->is_object()) return add_members(argument);
    if (argument.value != nullptr && argument.value->is_array()) return add_items(argument);
    read_schemas(argument);
    out_.push_back(std::move(argument));
  }

  void add_members(const Argument& object) {
    const Nodes holders = with_all_in_place(object.schemas);
    std::map<std::string_view, Nodes> properties;
    std::set<std::string_view> required;
    Nodes others;
    for (const Node* node : holders) {
      for (const auto& [key, schema] : node->properties) properties[key].push_back(schema);
      required.insert(node->required.begin(), node->required.end());
      others.push_back(node->additional_properties);
    }
    const auto add_member = [&](std::string_view key, const Json* value, Nodes schemas) {
      add({object.path.empty() ? std::string(key) : fmt::format("{}.{}", object.path, key),
           words_of_name(key), value, std::move(schemas), required.contains(key),
           object.is_listed});
    };
    for (const auto& [key, value] : object.value->as_object()) {
      const auto named = properties.extract(key);
      add_member(key, &value, named ? named.mapped() : others);
    }
    for (const auto& [key, schemas] : properties) add_member(key, nullptr, schemas);
  }

  void add_items(const Argument& array) {
    const Nodes holders = with_all_in_place(array.schemas);
    const Json::Array& items = array.value->as_array();
    for (std::size_t i = 0; i < items.size(); ++i) {
      Nodes schemas;
      for (const Node* node : holders) schemas.push_back(node->item(i));
      add({fmt::format("{}[{}]", array.path, i), array.key, &items[i], std::move(schemas),
           array.is_required, array.is_listed});
    }
  }

  std::set<const Json*> listed_;
  std::vector<Argument>& out_;
};

}  // namespace

bool Argument::allows(double number) const {
  const Json candidate(number);
  return schemas.empty() || std::ranges::any_of(schemas, [&](const Node* node) {
           return schema::fits(*node, candidate);
         });
}

Call::Call(const Json& call, const Tool& called)
    : tool(&called), document(std::make_unique<schema::Document>(called.parameters)) {
  const Collector collector(document->root(), call.at("arguments"), arguments);
}

double number_in(const Json& value) {
  return schema::Decimal::parse(value.number_spelling()).to_double();
}

}  // namespace needle::guard
