#include "needle/grammar/schema/keywords.h"

#include <algorithm>
#include <array>
#include <string>

#include "needle/formats/error.h"
#include "needle/formats/lower_case.h"

namespace needle::schema {
namespace {

constexpr auto kTypeWords = std::to_array<std::pair<std::string_view, Types>>({
    {"string", kString},
    {"str", kString},
    {"object", kObject},
    {"dict", kObject},
    {"integer", kInteger},
    {"int", kInteger},
    {"long", kInteger},
    {"number", kNumber},
    {"float", kNumber},
    {"double", kNumber},
    {"boolean", kBoolean},
    {"bool", kBoolean},
    {"array", kArray},
    {"list", kArray},
    {"tuple", kArray},
    {"null", kNull},
    {"none", kNull},
    {"any", kAnyType},
});

constexpr auto kHolders = std::to_array<std::string_view>(
    {"properties", "patternProperties", "additionalProperties", "propertyNames", "not", "if",
     "then", "else", "$defs", "definitions", "dependencies", "dependentRequired",
     "dependentSchemas", "unevaluatedProperties"});

}  // namespace

std::optional<Types> types_named(std::string_view word) {
  const std::string lower = lower_case(word.substr(0, word.find('[')));
  for (const auto& [name, types] : kTypeWords)
    if (name == lower) return types;
  return std::nullopt;
}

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

}  // namespace needle::schema
