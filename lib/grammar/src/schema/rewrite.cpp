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

void for_each_subschema(Json& schema, const std::function<void(std::string_view, Json&)>& visit) {
  for (Json::Member& member : schema.as_object()) {
    const auto visit_object = [&](Json& value) {
      if (value.is_object()) visit(member.key, value);
    };
    if (holds_data(member.key)) continue;
    if (maps_names(member))
      for (Json::Member& named : member.value.as_object()) visit_object(named.value);
    else if (member.value.is_array())
      std::ranges::for_each(member.value.as_array(), visit_object);
    else
      visit_object(member.value);
  }
}

void for_each_schema(Json& root, const std::function<void(Json&)>& visit) {
  if (!root.is_object()) return;
  visit(root);
  for_each_subschema(
      root, [&](std::string_view /*keyword*/, Json& inner) { for_each_schema(inner, visit); });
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
