#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "needle/formats/error.h"
#include "needle/grammar/schema/node.h"
#include "needle/grammar/schema/references.h"
#include "needle/grammar/schema/rewrite.h"
#include "style.h"

namespace needle {
namespace {

using schema::Types;

constexpr std::string_view kAnnotations[] = {"description", "title",    "default",
                                             "examples",    "$comment", "deprecated",
                                             "$schema",     "$defs",    "definitions"};
constexpr std::string_view kNeverShown[] = {"title", "$schema", "$comment", "propertyOrdering",
                                            "discriminator"};

constexpr std::string_view kKeywordsOfNames[] = {"properties", "patternProperties",
                                                 "dependentSchemas", "dependencies"};

// Any other keyword follows these, and they all keep the order that they had.
constexpr std::string_view kKeywordOrder[] = {
    "type",      "items",   "properties",       "required",         "enum",       "description",
    "minimum",   "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength",
    "maxLength", "pattern", "format",           "minItems",         "maxItems",   "uniqueItems",
    "const"};

constexpr std::pair<Types, const char*> kTypeNames[] = {
    {schema::kString, "string"},   {schema::kNumber, "number"}, {schema::kInteger, "integer"},
    {schema::kBoolean, "boolean"}, {schema::kArray, "array"},   {schema::kObject, "object"},
    {schema::kNull, "null"}};

bool is_among(std::string_view key, std::span<const std::string_view> keys) {
  return std::ranges::count(keys, key) != 0;
}

void remove(Json& schema, std::string_view keyword) {
  std::erase_if(schema.as_object(), [&](const auto& member) { return member.key == keyword; });
}

bool is_true(const Json* value) { return value != nullptr && value->is_bool() && value->as_bool(); }

// Whether the schema has nothing but annotations beside `keyword`.
bool has_only(const Json& schema, std::string_view keyword) {
  return std::ranges::all_of(schema.as_object(), [&](const Json::Member& member) {
    return member.key == keyword || is_among(member.key, kAnnotations);
  });
}

// `inner` takes the place of the keyword. What stood beside that is more specific, and wins.
void replace_with(Json& schema, std::string_view keyword, Json inner) {
  for (const auto& [key, value] : schema.as_object())
    if (key != keyword) inner.set(key, value);
  schema = std::move(inner);
}

// `holds_names` is for the value of "properties" and the like, whose keys are no keywords.
bool has_references(const Json& value, bool holds_names = false) {
  if (value.is_array())
    return std::ranges::any_of(value.as_array(),
                               [](const Json& item) { return has_references(item); });
  return value.is_object() && std::ranges::any_of(value.as_object(), [&](const auto& member) {
           if (holds_names) return has_references(member.value);
           if (member.key == "$defs" || member.key == "definitions") return false;
           return (member.key.starts_with('$') && member.key.ends_with("ef")) ||
                  has_references(member.value, is_among(member.key, kKeywordsOfNames));
         });
}

class Inliner {
 public:
  explicit Inliner(const Json& root) : references_(root) {}

  // An $id inside the schema changes what the references under it mean.
  bool can_start() const { return references_.resources().size() == 1; }

  // Returns whether no reference is left.
  bool expand(Json& schema, std::size_t depth = 0) {
    if (!schema.is_object()) return true;
    bool is_whole = depth < kMaxDepth;
    schema::for_each_subschema(schema, [&](std::string_view keyword, Json& inner) {
      if (keyword == "$defs" || keyword == "definitions") return;
      if (is_whole || open_.empty()) is_whole = expand(inner, depth + 1) && is_whole;
    });
    const Json* reference = schema.find("$ref");
    if (reference == nullptr) return is_whole;

    const Json* target = reference->is_string() ? find(reference->as_string()) : nullptr;
    if (target == nullptr || !has_only(schema, "$ref")) return false;
    Json copy = *target;
    open_.push_back(target);
    is_whole = expand(copy, depth + 1);
    open_.pop_back();
    if (is_whole) replace_with(schema, "$ref", std::move(copy));
    return is_whole;
  }

 private:
  // Each level of subschemas takes at most two of JSON's.
  static constexpr std::size_t kMaxDepth = Json::kMaxDepth / 4;

  // Null unless it may be put in place. Nested definitions are found if no two with a name differ.
  const Json* find(const std::string& reference) {
    const auto found = references_.resolve(reference, references_.resources().front(), "");
    if (!found || bytes_left_ == 0 || !found->value->is_object() ||
        std::ranges::count(open_, found->value) != 0)
      return nullptr;
    bytes_left_ -= std::min(bytes_left_, found->value->dump().size());
    return bytes_left_ > 0 ? found->value : nullptr;
  }

  schema::References references_;
  std::vector<const Json*> open_;                   // the targets being expanded, outermost first
  std::size_t bytes_left_ = std::size_t{32} << 10;  // more would fit in no model's context
};

// Empty if the keyword is absent, or names no type.
std::optional<Types> declared_types(const Json& schema) {
  const Json* type = schema.given("type");
  try {
    return type != nullptr ? std::optional(schema::types_of(*type)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // the grammar reports it
  }
}

bool is_only_null(const Json& schema) {
  return declared_types(schema) == schema::kNull && has_only(schema, "type");
}

void set_types(Json& schema, Types types) {
  Json::Array names;
  for (const auto& [bits, name] : kTypeNames) {
    if ((types & bits) != bits) continue;
    names.emplace_back(name);
    types &= ~bits;
  }
  schema.set("type", names.size() == 1 ? names[0] : Json(names));
}

void drop_null(Json& schema) {
  remove(schema, "nullable");
  if (const auto types = declared_types(schema); types && types != schema::kAnyType)
    set_types(schema, *types & ~schema::kNull);
  if (Json* options = schema.find("enum"); options != nullptr && options->is_array())
    std::erase_if(options->as_array(), [](const Json& option) { return option.is_null(); });
  for (const char* keyword : {"anyOf", "oneOf"})
    if (Json* branches = schema.find(keyword); branches != nullptr && branches->is_array())
      std::erase_if(branches->as_array(), is_only_null);
}

// One branch is no choice, and a choice among constants is an enum.
void flatten_branches(Json& schema) {
  for (const char* keyword : {"anyOf", "oneOf", "allOf"}) {
    const Json* found = schema.find(keyword);
    if (found == nullptr || !found->is_array() || found->as_array().empty()) continue;
    const Json::Array& branches = found->as_array();
    const auto is_constant = [](const Json& branch) {
      return branch.find("const") != nullptr && branch.find("description") == nullptr;
    };
    if (branches.size() == 1 && branches[0].is_object() && has_only(schema, keyword)) {
      replace_with(schema, keyword, branches[0]);
      return flatten_branches(schema);
    }
    if (keyword != std::string_view("allOf") && std::ranges::all_of(branches, is_constant)) {
      Json::Array options;
      for (const Json& branch : branches) options.push_back(branch.at("const"));
      replace_with(schema, keyword, Json::Object{{"enum", std::move(options)}});
    }
  }
}

void name_type(Json& schema) {
  std::optional<Types> types = declared_types(schema);
  const Json* options = schema.find("enum");
  if (schema.given("type") == nullptr && options != nullptr && options->is_array()) {
    types = 0;
    for (const Json& option : options->as_array()) *types |= schema::type_of(option);
    if ((*types & schema::kFraction) != 0) *types |= schema::kNumber;
  }
  if (types == schema::kAnyType) remove(schema, "type");
  if (schema.find("format") != nullptr && schema.at("format").is_string() &&
      schema.at("format").as_string() == "enum")
    remove(schema, "format");  // Gemini's
  if (types && types != 0 && types != schema::kAnyType) set_types(schema, *types);
}

bool says_nothing(const Json::Member& member) {
  const auto& [key, value] = member;
  if (is_among(key, kNeverShown) || (value.is_null() && key != "const")) return true;
  if (key == "description") return value.is_string() && value.as_string().empty();
  if (key == "required") return value.is_bool() || (value.is_array() && value.as_array().empty());
  if (key == "additionalProperties")
    return value.is_bool() || (value.is_object() && value.as_object().empty());
  // JavaScript's libraries bound every integer by what a double can hold.
  return (key == "minimum" || key == "maximum") && value.is_number() &&
         value.number_spelling().ends_with("9007199254740991");
}

void sort_keywords(Json::Object& members) {
  // The decorator writes "enum" and "description" in either order.
  const bool is_its_own = !members.empty() && members[0].key == "type";
  std::ranges::stable_sort(members, {}, [&](const Json::Member& member) {
    return std::ranges::find(kKeywordOrder,
                             is_its_own && member.key == "description" ? "enum" : member.key);
  });
}

// Flat parameters mark what is required inside each property.
void gather_required(Json& schema, const Json::Object& properties) {
  const Json* listed = schema.given("required");
  Json::Array required =
      listed != nullptr && listed->is_array() ? listed->as_array() : Json::Array();
  for (const auto& [name, value] : properties)
    if (is_true(value.find("required"))) required.emplace_back(name);
  if (!required.empty()) schema.set("required", std::move(required));
}

void unwrap_optionals(Json& schema) {
  Json* properties = schema.find("properties");
  if (properties == nullptr || !properties->is_object()) return;
  std::set<std::string_view> required;
  if (const Json* names = schema.find("required"); names != nullptr && names->is_array())
    for (const Json& name : names->as_array())
      if (name.is_string()) required.insert(name.as_string());
  std::erase_if(properties->as_object(), [](const auto& member) { return member.value.is_null(); });
  for (auto& [name, value] : properties->as_object())
    if (!required.contains(name) && !is_true(value.find("required")) && is_nullable(value))
      drop_null(value);
  gather_required(schema, Json::Object(properties->as_object()));
}

// The decorator writes a function's parameters in their order, so the required ones come first. A
// library that sorts keys loses that order, but not the order of "required".
void put_required_first(Json& schema) {
  Json* properties = schema.find("properties");
  const Json* required = schema.find("required");
  if (properties == nullptr || !properties->is_object() || required == nullptr ||
      !required->is_array())
    return;
  std::map<std::string_view, std::size_t> places;
  for (const Json& name : required->as_array())
    if (name.is_string()) places.emplace(name.as_string(), places.size());
  std::ranges::stable_sort(properties->as_object(), {}, [&](const Json::Member& member) {
    const auto found = places.find(member.key);
    return found != places.end() ? found->second : places.size();
  });
}

void tidy(Json& schema) {
  if (!schema.is_object()) return;
  flatten_branches(schema);
  unwrap_optionals(schema);
  put_required_first(schema);
  schema::for_each_subschema(schema,
                             [](std::string_view /*keyword*/, Json& inner) { tidy(inner); });
  name_type(schema);
  std::erase_if(schema.as_object(), says_nothing);
  sort_keywords(schema.as_object());
}

}  // namespace

void inline_references(Json& schema) {
  if (has_references(schema)) {
    const Json original = schema;
    if (Inliner inliner(original); inliner.can_start()) inliner.expand(schema);
  }
  if (has_references(schema)) return;
  schema::for_each_schema(schema, [](Json& part) {
    remove(part, "$defs");
    remove(part, "definitions");
  });
}

bool is_nullable(const Json& schema) {
  if (!schema.is_object()) return false;
  for (const char* keyword : {"anyOf", "oneOf"})
    if (const Json* branches = schema.find(keyword); branches != nullptr && branches->is_array())
      return has_only(schema, keyword) && branches->as_array().size() > 1 &&
             std::ranges::count_if(branches->as_array(), is_only_null) == 1;
  for (const char* keyword : {"const", "allOf", "not", "if", "$ref"})
    if (schema.find(keyword) != nullptr) return false;

  if (is_true(schema.find("nullable"))) return true;
  const Json* options = schema.given("enum");
  const std::optional<Types> types = declared_types(schema);
  if (options != nullptr &&
      (!options->is_array() || std::ranges::none_of(options->as_array(), &Json::is_null)))
    return false;
  if (!types) return options != nullptr && options->as_array().size() > 1;
  return (*types & schema::kNull) != 0 && types != schema::kNull && types != schema::kAnyType;
}

Json tidy_schema(Json schema) {
  if (schema.find("properties") != nullptr && schema.given("type") == nullptr)
    schema.set("type", "object");
  tidy(schema);
  return schema;
}

}  // namespace needle
