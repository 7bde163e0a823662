#include "rules.h"

#include <unordered_set>

#include "heap_bytes.h"

namespace needle::grammar {

std::size_t Rules::count_bytes() const {
  std::size_t total = heap_bytes(shapes) + heap_bytes(rules);
  std::unordered_set<const Dfa*> counted;
  const auto add_strings = [&](const Strings& strings) {
    total += strings.table_bytes();
    if (strings.has_dfa() && counted.insert(&strings.dfa()).second) total += strings.dfa().bytes();
  };
  for (const Rule& rule : rules) total += heap_bytes(rule.shapes);
  for (const Shape& shape : shapes) {
    if (const auto* strings = shape.as<Strings>()) add_strings(*strings);
    if (const auto* numbers = shape.as<Numbers>()) total += numbers->bytes();
    if (const auto* array = shape.as<ArrayShape>()) total += heap_bytes(array->prefix);
    if (const auto* object = shape.as<ObjectShape>()) {
      total += heap_bytes(object->fields);
      add_strings(object->keys);
      add_strings(object->required_keys);
      add_strings(object->shallow_keys);
    }
  }
  return total;
}

}  // namespace needle::grammar
