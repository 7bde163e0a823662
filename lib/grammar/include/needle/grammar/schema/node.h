// A parsed schema. Its keywords are checked and normalised across drafts, and its $refs resolved.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/json.h"
#include "needle/grammar/schema/decimal.h"
#include "needle/grammar/schema/formats.h"
#include "needle/grammar/schema/keywords.h"

namespace needle::schema {

class Pattern;
struct Node;
struct Resource;
using Nodes = std::vector<const Node*>;

struct Counts {
  static constexpr std::size_t kUnbounded = SIZE_MAX;
  std::size_t least = 0;
  std::size_t most = kUnbounded;

  bool contains(std::size_t count) const { return count >= least && count <= most; }
  void narrow(Counts other) { *this = {std::max(least, other.least), std::min(most, other.most)}; }
  auto operator<=>(const Counts&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Bound {
  Decimal value;
  bool exclusive;
  std::string_view keyword;
};

// An enum or a const.
struct Listed {
  std::string_view keyword;
  std::span<const Json> values;
  std::vector<std::string> sorted;  // the canonical() of each
};

struct PatternProperty {
  const Pattern* pattern;
  const Node* schema;
};

// What must hold of an object that has `key`.
struct Dependency {
  std::string_view keyword;
  std::string_view key;
  std::vector<std::string_view> required;
  const Node* schema = nullptr;
};

// A reference whose target depends on which schemas validation passed through to reach it.
struct DynamicReference {
  std::string_view keyword;
  const Node* fallback;
  std::map<const Resource*, const Node*> targets;
};

// Views point into the document's JSON.
struct Node {
  std::size_t id;  // its place in the document's list
  const Json* source;
  std::string pointer;
  const Resource* resource;
  Types constrained = 0;              // the types that have keywords of their own here
  bool has_general_keywords = false;  // type, enum, allOf and the like, but not $ref

  Types types = kAnyType;       // none for the schema `false`
  bool plain_integers = false;  // in draft 4, 1.0 is not an integer
  std::vector<Listed> listed;

  std::vector<Bound> lower_bounds;
  std::vector<Bound> upper_bounds;
  std::optional<Decimal> multiple_of;

  Counts length;
  const Pattern* pattern = nullptr;
  std::optional<Format> format;

  Nodes prefix_items;
  const Node* items = nullptr;  // after the prefix
  Counts item_count;
  bool unique_items = false;
  const Node* contains = nullptr;
  Counts contains_count{.least = 1};
  const Node* unevaluated_items = nullptr;

  bool has_properties = false;  // an empty "properties" counts only for the document's root value
  bool hides_keys = false;      // keywords ignored beside a $ref (drafts up to 7) may name keys
  std::map<std::string_view, const Node*> properties;
  std::vector<PatternProperty> pattern_properties;
  const Node* additional_properties = nullptr;
  const Node* property_names = nullptr;
  std::vector<std::string_view> required;
  Counts property_count;
  std::vector<Dependency> dependencies;
  const Node* unevaluated_properties = nullptr;

  Nodes references;
  std::vector<DynamicReference> dynamic_references;
  Nodes all_of;
  Nodes any_of;
  Nodes one_of;
  // A nullable schema is read as any_of the schema without "nullable", and null.
  bool is_nullable = false;
  const Node* negated = nullptr;
  const Node* condition = nullptr;
  const Node* then_schema = nullptr;
  const Node* else_schema = nullptr;

  bool has_own_keywords() const { return constrained != 0 || has_general_keywords; }
  bool allows_everything() const { return !has_own_keywords() && references.empty(); }

  // The schema for the item at `index`, if there is one.
  const Node* item(std::size_t index) const {
    return index < prefix_items.size() ? prefix_items[index] : items;
  }

  // The schemas that may apply to the same value as this one, apart from `negated`.
  Nodes in_place() const;
};

// A text that two values share exactly when JSON Schema calls them equal.
std::string canonical(const Json& value);

// One bit. A number is kInteger if it is whole, however it is spelled.
Types type_of(const Json& value);

}  // namespace needle::schema
