#include "needle/grammar/schema/keywords.h"

#include <algorithm>
#include <array>

#include "needle/formats/error.h"
#include "schema/type_words.h"

namespace needle::schema {
namespace {

constexpr auto kHolders = std::to_array<std::string_view>(
    {"properties", "patternProperties", "additionalProperties", "propertyNames", "not", "if",
     "then", "else", "$defs", "definitions", "dependencies", "dependentRequired",
     "dependentSchemas", "unevaluatedProperties"});

}  // namespace

Types types_of(const Json& type) {
  if (!type.is_array()) {
    if (const auto types = type.is_string() ? types_named(type.as_string()) : std::nullopt)
      return *types;
    fail("found {:.60}; expected string, number, integer, boolean, object, array or null",
         type.dump());
  }
  Types types = 0;
  for (const Json& word : type.as_array()) types |= types_of(word);
  return types;
}

bool takes_word(std::string_view key) {
  return key == "type" || key == "format" || key == "title" || key == "description";
}

bool holds_schemas(std::string_view key) { return std::ranges::count(kHolders, key) > 0; }

bool holds_data(std::string_view key) {
  return key == "enum" || key == "const" || key == "default" || key == "examples";
}

bool holds_definitions(std::string_view key) { return key == "$defs" || key == "definitions"; }

bool holds_named_schemas(std::string_view key) {
  return key == "properties" || key == "patternProperties" || holds_definitions(key) ||
         key == "dependencies" || key == "dependentSchemas";
}

}  // namespace needle::schema
