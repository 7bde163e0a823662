#include "needle/grammar/schema/keywords.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

namespace needle::schema {
namespace {

// Each name has a space on either side.
constexpr auto kTypeWords = std::to_array<std::pair<Types, std::string_view>>({
    {kString, " string str char bytes callable date datetime time uuid path "},
    {kObject, " object dict mapping mutablemapping defaultdict ordereddict typeddict map hashmap "},
    {kInteger, " integer int long short int32 int64 "},
    {kNumber, " number float double decimal float32 float64 "},
    {kBoolean, " boolean bool "},
    {kArray,
     " array list tuple set frozenset sequence iterable collection deque arraylist ndarray "},
    {kNull, " null none nonetype "},
    {kAnyType, " any type_unspecified "},
});

// What may stand before a name, as in typing.List and collections.abc.Sequence.
constexpr auto kModules = std::to_array<std::string_view>(
    {"typing.", "typing_extensions.", "builtins.", "collections.", "abc.", "datetime.", "decimal.",
     "pathlib.", "uuid.", "numpy.", "np."});

// Splits at each `separator` that is outside brackets and quotation marks.
std::vector<std::string_view> outer_parts(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '\'' || c == '"') {
      quote = c;
    } else if (c == '[' || c == '<') {
      ++depth;
    } else if (c == ']' || c == '>') {
      --depth;
    } else if (depth == 0 && i >= start && text.substr(i).starts_with(separator)) {
      parts.push_back(trimmed(text.substr(start, i - start)));
      start = i + separator.size();
    }
  }
  parts.push_back(trimmed(text.substr(start)));
  return parts;
}

// The type of one value in Literal[...].
std::optional<Types> types_of_literal(std::string_view value) {
  if (value.starts_with('\'') || value.starts_with('"')) return kString;
  if (value == "true" || value == "false") return kBoolean;
  if (value == "none") return kNull;
  if (!value.empty() && value.find_first_not_of("-0123456789") == value.npos) return kInteger;
  return std::nullopt;
}

std::optional<Types> union_of(const std::vector<std::string_view>& members,
                              std::optional<Types> (*read)(std::string_view)) {
  Types all = 0;
  for (const std::string_view member : members) {
    const std::optional<Types> types = read(member);
    if (!types) return std::nullopt;
    all |= *types;
  }
  return all;
}

std::optional<Types> types_of_annotation(std::string_view text) {
  for (const std::string_view separator : {"|", " or "})
    if (const auto members = outer_parts(text, separator); members.size() > 1)
      return union_of(members, types_of_annotation);
  if (text.ends_with("[]")) return kArray;

  const std::size_t bracket = std::min(text.find_first_of("[<"), text.size());
  std::string_view name = trimmed(text.substr(0, std::min(bracket, text.find(" of "))));
  if (name.find(' ') != name.npos) return std::nullopt;
  for (const std::string_view module : kModules)
    if (name.starts_with(module)) name.remove_prefix(module.size());
  if (bracket < text.size() && text.ends_with(']')) {
    const auto inner = outer_parts(text.substr(bracket + 1, text.size() - bracket - 2), ",");
    if (name == "union") return union_of(inner, types_of_annotation);
    if (name == "optional") return union_of({inner[0], "none"}, types_of_annotation);
    if (name == "literal") return union_of(inner, types_of_literal);
    if (name == "annotated" || name == "required" || name == "notrequired")
      return types_of_annotation(inner[0]);
  }
  const std::string spaced = ' ' + std::string(name) + ' ';
  for (const auto& [types, names] : kTypeWords)
    if (names.find(spaced) != names.npos) return types;
  return std::nullopt;
}

constexpr auto kHolders = std::to_array<std::string_view>(
    {"properties", "patternProperties", "additionalProperties", "propertyNames", "not", "if",
     "then", "else", "$defs", "definitions", "dependencies", "dependentRequired",
     "dependentSchemas", "unevaluatedProperties"});

}  // namespace

std::optional<Types> types_named(std::string_view word) {
  if (word.size() > kLongestTypeWord) return std::nullopt;
  const std::string lower = lower_case(word);
  // A docstring goes on to say whether the argument may be left out: "int, optional, default 3".
  std::string_view annotation = lower;
  for (const std::string_view mark : {",", "("}) {
    const auto parts = outer_parts(annotation, mark);
    if (parts.size() > 1 && (parts[1].starts_with("optional") || parts[1].starts_with("default") ||
                             parts[1].starts_with("required")))
      annotation = parts[0];
  }
  return types_of_annotation(trimmed(annotation));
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

bool holds_data(std::string_view key) {
  return key == "enum" || key == "const" || key == "default" || key == "examples";
}

bool holds_definitions(std::string_view key) { return key == "$defs" || key == "definitions"; }

bool holds_named_schemas(std::string_view key) {
  return key == "properties" || key == "patternProperties" || holds_definitions(key) ||
         key == "dependencies" || key == "dependentSchemas";
}

}  // namespace needle::schema
