#include "needle/grammar/schema/rewrite.h"

#include <algorithm>

#include "needle/grammar/schema/keywords.h"

namespace needle::schema {
namespace {

bool is_unset(const Json::Member& member) { return member.value.is_null(); }

bool maps_names(const Json::Member& member) {
  return holds_named_schemas(member.key) && member.value.is_object();
}

}  // namespace

void for_each_schema(Json& root, const std::function<void(Json&)>& visit) {
  if (root.is_array())
    for (Json& item : root.as_array()) for_each_schema(item, visit);
  if (!root.is_object()) return;
  visit(root);
  for (Json::Member& member : root.as_object()) {
    if (maps_names(member)) {
      for (Json::Member& named : member.value.as_object()) for_each_schema(named.value, visit);
    } else if (!holds_data(member.key)) {
      for_each_schema(member.value, visit);
    }
  }
}

bool has_null_padding(Json schema) {
  bool found = false;
  for_each_schema(schema, [&](Json& part) {
    for (const Json::Member& member : part.as_object())
      if (maps_names(member) && std::ranges::any_of(member.value.as_object(), is_unset))
        found = true;
  });
  return found;
}

void remove_null_padding(Json& schema) {
  for_each_schema(schema, [](Json& part) {
    remove_nulls(part);
    for (Json::Member& member : part.as_object())
      if (maps_names(member)) remove_nulls(member.value);
  });
}

void remove_nulls(Json& object) { std::erase_if(object.as_object(), is_unset); }

}  // namespace needle::schema
