// From the JSON of one schema to its Node.
#include <array>
#include <charconv>

#include "needle/formats/bytes.h"
#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "needle/grammar/schema/document.h"

namespace needle::schema {
namespace {

[[noreturn]] void refuse(const Json& found, std::string_view expected) {
  fail("found {:.60}; expected {}", found.dump(), expected);
}

bool is_true(const Json* value) { return value != nullptr && value->is_bool() && value->as_bool(); }

Decimal read_number(const Json& value) {
  if (!value.is_number()) refuse(value, "a number");
  Decimal number = Decimal::parse(value.number_spelling());
  if (number.digits.size() > kMaxSchemaDigits)
    fail("found a number of {} digits; the limit is {}", number.digits.size(), kMaxSchemaDigits);
  return number;
}

std::size_t read_count(const Json& value) {
  if (value.is_string()) {  // as Gemini's API writes them
    const std::string& text = value.as_string();
    std::uint64_t count = 0;
    std::from_chars(text.data(), text.data() + text.size(), count);
    if (std::to_string(count) == text) return saturated_size(count);
  }
  if (type_of(value) != kInteger || read_number(value).negative)
    refuse(value, "a whole number, 0 or more");
  return saturated_size(read_number(value).small_magnitude().value_or(Counts::kUnbounded));
}

std::vector<std::string_view> read_names(const Json& value) {
  if (!value.is_array() || !std::ranges::all_of(value.as_array(), &Json::is_string))
    refuse(value, "an array of names");
  std::vector<std::string_view> names;
  for (const Json& name : value.as_array()) names.emplace_back(name.as_string());
  return names;
}

// The number, boolean or null that `text` spells, if it spells one.
std::optional<Json> scalar_in(std::string_view text) {
  try {
    Json value = Json::parse(lower_case(text));
    if (value.is_array() || value.is_object()) return std::nullopt;
    return value;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// "max_length" and "MaxLength" both give "maxlength".
std::string squeezed(std::string_view word) {
  std::string out = lower_case(word);
  std::erase_if(out, [](char c) { return c == '_' || c == '-'; });
  return out;
}

}  // namespace

class KeywordReader {
 public:
  KeywordReader(Document& document, Node& node)
      : document_(document), references_(document.references_), node_(node) {}

  void read() {
    node_.plain_integers = references_.is_draft_4();
    if (node_.source->is_bool()) {
      node_.has_general_keywords = !node_.source->as_bool();
      if (node_.has_general_keywords) node_.types = 0;
      return;
    }
    if (!node_.source->is_object())
      within(node_.pointer.empty() ? "the root" : node_.pointer,
             [&] { refuse(*node_.source, "a schema: an object, true or false"); });
    if (says_nullable() && !is_non_null_branch()) return read_nullable();
    for (const auto& [key, value] : node_.source->as_object()) read_member(key, value);
  }

 private:
  struct Keyword {
    std::string_view name;
    Types applies_to;
    void (KeywordReader::*read)(const Json&);
    bool is_draft_3_only = false;
  };
  static std::span<const Keyword> keywords();

  bool says_nullable() const {
    return is_true(sibling("nullable")) || is_true(sibling("x-nullable"));
  }

  // Such a branch shares its source with the node that references lead to.
  bool is_non_null_branch() const { return document_.by_source_.at(node_.source) != &node_; }

  // Null is allowed whatever the other keywords say, as those who write "nullable" mean it.
  void read_nullable() {
    static const Json only_null = Json::Object{{"type", "null"}};
    node_.is_nullable = node_.has_general_keywords = true;
    for (const Json* source : {node_.source, &only_null})
      node_.any_of.push_back(&document_.add_node(source, node_.pointer, node_.resource));
  }

  void read_member(const std::string& key, const Json& value) {
    // Serialisers write null for a field that was never set.
    if (key == "description" || (value.is_null() && key != "const")) return;
    const auto keyword = std::ranges::find(keywords(), key, &Keyword::name);
    if (keyword == keywords().end()) return remark_on_spelling(key);
    if (keyword->is_draft_3_only && !references_.is_draft_3()) return;
    if (key != "$ref" && references_.ref_hides_siblings() && sibling("$ref") != nullptr) {
      if (keyword->applies_to == kObject || key.ends_with("Of") || key == "extends") {
        node_.hides_keys = true;
        node_.constrained = kObject;
      }
      remark(key, "in this draft a $ref hides the keywords beside it");
      return;
    }

    key_ = keyword->name;
    if (keyword->applies_to == kAnyType)
      node_.has_general_keywords = true;
    else
      node_.constrained |= keyword->applies_to;
    try {
      (this->*keyword->read)(value);
    } catch (const Error& error) {
      fail("{}: {}", pointer_to(node_.pointer, key), error.what());
    }
  }

  void remark(std::string_view key, std::string_view reason) {
    document_.remarks_.push_back(
        fmt::format("{} has no effect: {}", pointer_to(node_.pointer, key), reason));
  }

  void remark_on_spelling(std::string_view key) {
    static const auto by_letters = [] {
      std::map<std::string, std::string_view> names;
      for (const Keyword& keyword : keywords())
        if (!keyword.is_draft_3_only) names[squeezed(keyword.name)] = keyword.name;
      return names;
    }();
    if (const auto meant = by_letters.find(squeezed(key)); meant != by_letters.end())
      remark(key, fmt::format("the keyword is spelled \"{}\"", meant->second));
  }

  const Json* sibling(std::string_view key) const { return node_.source->given(key); }

  Location location_of(const Json& value) const {
    return references_.child({node_.source, node_.pointer, node_.resource}, key_, value);
  }

  const Node* inner_schema(const Location& holder, std::string_view key, const Json& value) {
    return document_.node_at(references_.child(holder, key, value));
  }

  template <const Node* Node::*field>
  void schema(const Json& value) {
    node_.*field = document_.node_at(location_of(value));
  }

  template <Nodes Node::*field>
  void schemas(const Json& value) {
    if (!value.is_array() || (value.as_array().empty() && field != &Node::prefix_items))
      refuse(value, "an array of schemas");
    const Location holder = location_of(value);
    (node_.*field).clear();
    for (const Json& item : value.as_array())
      (node_.*field).push_back(inner_schema(holder, std::to_string((node_.*field).size()), item));
  }

  template <Counts Node::*field>
  void least(const Json& value) {
    (node_.*field).least = read_count(value);
  }

  template <Counts Node::*field>
  void most(const Json& value) {
    (node_.*field).most = read_count(value);
  }

  void type(const Json& value) {
    node_.types = types_of(value);
    if (value.is_string() && value.as_string().find("Literal[") != std::string::npos &&
        sibling("enum") == nullptr)
      document_.remarks_.push_back(
          fmt::format(R"({}/type: the values of a Literal are not enforced; list them in "enum")",
                      node_.pointer));
  }

  // Gemini's API takes only strings in an enum, so it has ["1", "2"] for the integers 1 and 2.
  const Json::Array& enum_values(const Json& written) {
    if (!written.is_array()) refuse(written, "an array of values");
    const Json* type = sibling("type");
    if (type == nullptr) return written.as_array();
    const Types types = types_of(*type);
    if ((types & kString) != 0) return written.as_array();
    Json::Array values;
    for (const Json& item : written.as_array()) {
      if (!item.is_string() && !item.is_null()) return written.as_array();
      const std::optional<Json> meant = scalar_in(item.is_string() ? item.as_string() : "null");
      values.push_back(meant && (type_of(*meant) & types) != 0 ? *meant : item);
    }
    return document_.enums_.emplace_back(std::move(values));
  }

  void listed(const Json& value) {
    Listed list{key_, key_ == "enum" ? std::span(enum_values(value)) : std::span(&value, 1)};
    for (const Json& item : list.values) {
      if (item.is_number()) read_number(item);
      list.sorted.push_back(canonical(item));
    }
    std::ranges::sort(list.sorted);
    node_.listed.push_back(std::move(list));
  }

  // In draft 4, exclusiveMinimum is a flag on minimum.
  void bound(const Json& value) {
    const bool lower = key_.ends_with("inimum");
    const std::string_view strict = lower ? "exclusiveMinimum" : "exclusiveMaximum";
    if (key_ == strict && value.is_bool()) return;
    (lower ? node_.lower_bounds : node_.upper_bounds)
        .push_back({read_number(value), key_ == strict || is_true(sibling(strict)), key_});
  }

  void multiple_of(const Json& value) {
    node_.multiple_of = read_number(value);
    if (node_.multiple_of <= Decimal{}) refuse(value, "a number above 0");
  }

  void pattern(const Json& value) { node_.pattern = document_.pattern(value.as_string()); }
  void format(const Json& value) { node_.format = format_named(value.as_string()); }
  void unique_items(const Json& value) { node_.unique_items = value.as_bool(); }

  // Before 2020-12, the prefix was an array under "items", and the rest was "additionalItems".
  void items(const Json& value) {
    if (value.is_array()) return schemas<&Node::prefix_items>(value);
    schema<&Node::items>(value);
  }

  void additional_items(const Json& value) {
    if (const Json* prefix = sibling("items"); prefix != nullptr && prefix->is_array())
      schema<&Node::items>(value);
  }

  void properties(const Json& value) {
    const Location holder = location_of(value);
    for (const auto& [name, inner] : value.as_object()) {
      if (inner.is_null()) continue;
      node_.has_properties = true;
      node_.properties[name] = inner_schema(holder, name, inner);
      if (is_true(inner.find("required"))) node_.required.emplace_back(name);
    }
  }

  void pattern_properties(const Json& value) {
    const Location holder = location_of(value);
    for (const auto& [source, inner] : value.as_object())
      node_.pattern_properties.push_back(
          {document_.pattern(source), inner_schema(holder, source, inner)});
  }

  void required(const Json& value) {
    if (value.is_bool()) return;  // draft 3: it constrains the enclosing object
    for (const std::string_view name : read_names(value)) node_.required.push_back(name);
  }

  void dependencies(const Json& value) {
    const Location holder = location_of(value);
    for (const auto& [name, inner] : value.as_object()) {
      Dependency dependency{key_, name};
      if (inner.is_string())
        dependency.required = {inner.as_string()};
      else if (inner.is_array() || key_ == "dependentRequired")
        dependency.required = read_names(inner);
      else
        dependency.schema = inner_schema(holder, name, inner);
      node_.dependencies.push_back(std::move(dependency));
    }
  }

  void extends(const Json& value) {
    const Location holder = location_of(value);
    if (!value.is_array()) return node_.references.push_back(document_.node_at(holder));
    for (std::size_t i = 0; i < value.as_array().size(); ++i)
      node_.references.push_back(inner_schema(holder, std::to_string(i), value.as_array()[i]));
  }

  void superseded(const Json& /*value*/) {
    fail("found a keyword of draft 3; expected \"{}\"", key_ == "disallow" ? "not" : "multipleOf");
  }

  const Node* resolve(const Json& value) {
    std::optional<Location> target =
        references_.resolve(value.as_string(), *node_.resource, node_.pointer);
    if (!target)
      fail("found {:.200}; expected a place in this schema (no other file is read)", value.dump());
    return document_.node_at(std::move(*target));
  }

  void reference(const Json& value) { node_.references.push_back(resolve(value)); }

  void dynamic_reference(const Json& value) {
    DynamicReference dynamic{key_, resolve(value)};
    const std::string name = value.as_string().substr(value.as_string().find('#') + 1);
    if (dynamic.fallback->resource->dynamic_anchors.contains(name))
      for (const Resource& resource : references_.resources())
        if (const auto found = resource.dynamic_anchors.find(name);
            found != resource.dynamic_anchors.end())
          dynamic.targets[&resource] = document_.node_at(found->second);
    if (dynamic.targets.size() > 1)
      node_.dynamic_references.push_back(std::move(dynamic));
    else
      node_.references.push_back(dynamic.fallback);
  }

  Document& document_;
  const References& references_;
  Node& node_;
  std::string_view key_;  // being read
};

std::span<const KeywordReader::Keyword> KeywordReader::keywords() {
  using R = KeywordReader;
  static constexpr auto kKeywords = std::to_array<Keyword>({
      {"type", kAnyType, &R::type},
      {"enum", kAnyType, &R::listed},
      {"const", kAnyType, &R::listed},

      {"properties", kObject, &R::properties},
      {"required", kObject, &R::required},
      {"additionalProperties", kObject, &R::schema<&Node::additional_properties>},
      {"patternProperties", kObject, &R::pattern_properties},
      {"propertyNames", kObject, &R::schema<&Node::property_names>},
      {"minProperties", kObject, &R::least<&Node::property_count>},
      {"maxProperties", kObject, &R::most<&Node::property_count>},
      {"dependencies", kObject, &R::dependencies},
      {"dependentRequired", kObject, &R::dependencies},
      {"dependentSchemas", kObject, &R::dependencies},
      {"unevaluatedProperties", kObject, &R::schema<&Node::unevaluated_properties>},

      {"items", kArray, &R::items},
      {"prefixItems", kArray, &R::schemas<&Node::prefix_items>},
      {"additionalItems", kArray, &R::additional_items},
      {"minItems", kArray, &R::least<&Node::item_count>},
      {"maxItems", kArray, &R::most<&Node::item_count>},
      {"uniqueItems", kArray, &R::unique_items},
      {"contains", kArray, &R::schema<&Node::contains>},
      {"minContains", kArray, &R::least<&Node::contains_count>},
      {"maxContains", kArray, &R::most<&Node::contains_count>},
      {"unevaluatedItems", kArray, &R::schema<&Node::unevaluated_items>},

      {"minLength", kString, &R::least<&Node::length>},
      {"maxLength", kString, &R::most<&Node::length>},
      {"pattern", kString, &R::pattern},
      {"format", kString, &R::format},

      {"minimum", kNumber, &R::bound},
      {"maximum", kNumber, &R::bound},
      {"exclusiveMinimum", kNumber, &R::bound},
      {"exclusiveMaximum", kNumber, &R::bound},
      {"multipleOf", kNumber, &R::multiple_of},

      {"$ref", 0, &R::reference},
      {"$dynamicRef", kAnyType, &R::dynamic_reference},
      {"$recursiveRef", kAnyType, &R::dynamic_reference},
      {"allOf", kAnyType, &R::schemas<&Node::all_of>},
      {"anyOf", kAnyType, &R::schemas<&Node::any_of>},
      {"oneOf", kAnyType, &R::schemas<&Node::one_of>},
      {"not", kAnyType, &R::schema<&Node::negated>},
      {"if", kAnyType, &R::schema<&Node::condition>},
      {"then", kAnyType, &R::schema<&Node::then_schema>},
      {"else", kAnyType, &R::schema<&Node::else_schema>},

      {"extends", 0, &R::extends, true},
      {"divisibleBy", kNumber, &R::superseded, true},
      {"disallow", kAnyType, &R::superseded, true},
  });
  return kKeywords;
}

void read_keywords(Document& document, Node& node) { KeywordReader(document, node).read(); }

}  // namespace needle::schema
