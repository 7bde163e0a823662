#include "needle/grammar/schema/node.h"

namespace needle::schema {

Nodes Node::in_place() const {
  Nodes found{condition, then_schema, else_schema};
  for (const Nodes* list : {&references, &all_of, &any_of, &one_of})
    found.insert(found.end(), list->begin(), list->end());
  for (const Dependency& dependency : dependencies) found.push_back(dependency.schema);
  for (const DynamicReference& reference : dynamic_references)
    for (const auto& target : reference.targets) found.push_back(target.second);
  std::erase(found, nullptr);
  return found;
}

std::string canonical(const Json& value) {
  const auto counted = [](const std::string& text) {
    return std::to_string(text.size()) + '"' + text;
  };
  if (value.is_string()) return counted(value.as_string());
  if (value.is_number()) return Decimal::parse(value.number_spelling()).canonical();
  if (!value.is_array() && !value.is_object()) return value.dump();

  std::vector<std::string> parts;
  if (value.is_array()) {
    for (const Json& item : value.as_array()) parts.push_back(canonical(item));
  } else {
    for (const auto& [key, inner] : value.as_object())
      parts.push_back(counted(key) + canonical(inner));
    std::ranges::sort(parts);
  }
  std::string text = value.is_array() ? "[" : "{";
  for (const std::string& part : parts) text.append(part) += ',';
  return text + ']';
}

Types type_of(const Json& value) {
  if (value.is_string()) return kString;
  if (value.is_object()) return kObject;
  if (value.is_array()) return kArray;
  if (!value.is_number()) return value.is_null() ? kNull : kBoolean;
  return Decimal::parse(value.number_spelling()).is_whole() ? kInteger : kFraction;
}

}  // namespace needle::schema
