#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"
#include "style.h"

namespace needle {
namespace {

using Schemas = std::vector<Json*>;

// With any of these beside "properties", a key's name or presence has a further meaning.
constexpr std::string_view kBindingKeywords[] = {"$ref",
                                                 "$dynamicRef",
                                                 "$recursiveRef",
                                                 "patternProperties",
                                                 "propertyNames",
                                                 "dependencies",
                                                 "dependentRequired",
                                                 "dependentSchemas",
                                                 "if",
                                                 "not",
                                                 "enum",
                                                 "const",
                                                 "contains",
                                                 "prefixItems",
                                                 "unevaluatedItems",
                                                 "minProperties",
                                                 "maxProperties",
                                                 "extends"};

// These, and the branches that apply to the same value.
Schemas with_branches(Schemas schemas) {
  for (std::size_t i = 0; i < schemas.size(); ++i)
    for (const char* keyword : {"anyOf", "oneOf", "allOf"})
      if (Json* branches = schemas[i]->find(keyword); branches != nullptr && branches->is_array())
        for (Json& branch : branches->as_array()) schemas.push_back(&branch);
  return schemas;
}

bool binds_keys(const Json* schema) {
  return std::ranges::any_of(kBindingKeywords,
                             [&](std::string_view keyword) { return schema->given(keyword); });
}

// Such a reference would lose its target, or share it with a place that is not changed.
bool refers_outside_definitions(const Json& value) {
  if (value.is_array()) return std::ranges::any_of(value.as_array(), refers_outside_definitions);
  return value.is_object() && std::ranges::any_of(value.as_object(), [](const auto& member) {
           if (member.key != "$ref" || !member.value.is_string())
             return refers_outside_definitions(member.value);
           const std::string& target = member.value.as_string();
           return !target.starts_with("#/$defs/") && !target.starts_with("#/definitions/");
         });
}

Json* object_at(Json* schema, std::string_view keyword) {
  Json* found = schema->find(keyword);
  return found != nullptr && found->is_object() ? found : nullptr;
}

Json::Array* required_of(Json* schema) {
  Json* found = schema->find("required");
  return found != nullptr && found->is_array() ? &found->as_array() : nullptr;
}

}  // namespace

std::string snake_case(std::string_view name) {
  const auto is_in = [&](std::size_t i, char first, char last) {
    return i < name.size() && name[i] >= first && name[i] <= last;
  };
  std::string snake;
  bool starts_word = false;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if ((name[i] & 0x80) != 0) return std::string(name);
    const bool is_capital = is_in(i, 'A', 'Z');
    const bool is_kept = is_capital || is_in(i, 'a', 'z') || is_in(i, '0', '9');
    starts_word = starts_word || !is_kept ||
                  (is_capital &&
                   (is_in(i - 1, 'a', 'z') || is_in(i - 1, '0', '9') || is_in(i + 1, 'a', 'z')));
    if (!is_kept) continue;
    if (std::exchange(starts_word, false) && !snake.empty()) snake += '_';
    snake += name[i];
  }
  return snake.empty() ? std::string(name) : lower_case(snake);
}

class KeyMap::Builder {
 public:
  explicit Builder(Changes changes) : changes_(changes) {}

  // The schemas all describe one value.
  KeyMap build(const Schemas& given) const {
    const Schemas schemas = with_branches(given);
    KeyMap map;
    if (std::ranges::any_of(schemas, binds_keys)) return map;
    map.keys_ = keys_of(schemas);
    map.items_ = build_inner(schemas, "items");
    if (map.keys_.empty() || schemas.size() == 1)
      map.others_ = build_inner(schemas, "additionalProperties");

    std::map<std::string_view, Key*> by_name;
    for (Key& key : map.keys_) by_name[key.own] = &key;
    const auto has_keys = [](Json* schema) {
      return object_at(schema, "properties") != nullptr || required_of(schema) != nullptr;
    };
    // Among several branches, there is no telling whose keys an object is missing.
    const bool relaxes = changes_.relaxes && std::ranges::count_if(schemas, has_keys) == 1;
    for (Json* schema : schemas) {
      if (relaxes) relax(schema, by_name);
      rename(schema, by_name);
    }
    for (Json* schema : schemas)
      if (Json* usual = schema->find("default"); usual != nullptr && changes_.relaxes)
        map.show(*usual);
    return map;
  }

 private:
  std::vector<Key> keys_of(const Schemas& schemas) const {
    std::vector<Key> keys;
    std::map<std::string, Schemas> values;
    for (Json* schema : schemas)
      if (Json* properties = object_at(schema, "properties"))
        for (auto& [name, value] : properties->as_object()) {
          if (!values.contains(name)) keys.push_back({name});
          values[name].push_back(&value);
        }

    std::set<std::string> taken;
    std::map<std::string, std::size_t> last_number;
    for (Key& key : keys) {
      const std::string stem = key.shown = changes_.renames ? snake_case(key.own) : key.own;
      while (!taken.insert(key.shown).second)
        key.shown = fmt::format("{}_{}", stem, ++last_number[stem]);
      key.inner = build(values[key.own]);
    }
    return keys;
  }

  std::shared_ptr<const KeyMap> build_inner(const Schemas& schemas, const char* keyword) const {
    Schemas inner;
    for (Json* schema : schemas)
      if (Json* found = object_at(schema, keyword)) inner.push_back(found);
    return inner.empty() ? nullptr : std::make_shared<const KeyMap>(build(inner));
  }

  static void relax(Json* schema, const std::map<std::string_view, Key*>& keys) {
    Json::Array* required = required_of(schema);
    const Json* properties = object_at(schema, "properties");
    if (required == nullptr || properties == nullptr) return;
    std::set<std::string_view> nullable;
    for (const auto& [name, value] : properties->as_object())
      if (is_nullable(value)) nullable.insert(name);
    std::erase_if(*required, [&](const Json& name) {
      if (!name.is_string() || !nullable.contains(name.as_string())) return false;
      return keys.at(name.as_string())->is_null_if_absent = true;
    });
  }

  static void rename(Json* schema, const std::map<std::string_view, Key*>& keys) {
    if (Json* properties = object_at(schema, "properties"))
      for (Json::Member& property : properties->as_object())
        property.key = keys.at(property.key)->shown;
    if (Json::Array* required = required_of(schema))
      for (Json& name : *required)
        if (name.is_string() && keys.contains(name.as_string()))
          name = keys.at(name.as_string())->shown;
  }

  Changes changes_;
};

KeyMap KeyMap::apply(Json& schema, Changes changes) {
  return refers_outside_definitions(schema) ? KeyMap() : Builder(changes).build({&schema});
}

void KeyMap::restore(Json& value) const {
  if (value.is_array() && items_)
    for (Json& item : value.as_array()) items_->restore(item);
  if (!value.is_object()) return;
  std::set<std::string> names;
  for (Json::Member& member : value.as_object()) {
    if (const auto key = std::ranges::find(keys_, member.key, &Key::shown); key != keys_.end()) {
      member.key = key->own;
      key->inner.restore(member.value);
    } else if (others_) {
      others_->restore(member.value);
    }
    if (!names.insert(member.key).second) fail("the key \"{:.60}\" is given twice", member.key);
  }
  for (const Key& key : keys_)
    if (key.is_null_if_absent && !names.contains(key.own))
      value.as_object().push_back({key.own, nullptr});
}

void KeyMap::show(Json& value) const {
  if (value.is_array() && items_)
    for (Json& item : value.as_array()) items_->show(item);
  if (!value.is_object()) return;
  Json::Object shown;
  for (Json::Member& member : value.as_object()) {
    const auto key = std::ranges::find(keys_, member.key, &Key::own);
    if (key == keys_.end()) {
      if (others_) others_->show(member.value);
      shown.push_back(std::move(member));
    } else if (!key->is_null_if_absent || !member.value.is_null()) {
      key->inner.show(member.value);
      shown.push_back({key->shown, std::move(member.value)});
    }
  }
  value = std::move(shown);
}

}  // namespace needle
