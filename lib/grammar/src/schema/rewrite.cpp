#include "needle/grammar/schema/rewrite.h"

#include <algorithm>

#include "needle/formats/error.h"
#include "needle/grammar/schema/keywords.h"

namespace needle::schema {
namespace {

bool is_unset(const Json::Member& member) { return member.value.is_null(); }

bool maps_names(const Json::Member& member) {
  return holds_named_schemas(member.key) && member.value.is_object();
}

// A list as Python prints it, which differs from JSON in how a string may be quoted.
std::optional<Json> printed_list(std::string_view printed) {
  if (!printed.starts_with('[')) return std::nullopt;
  std::string json;
  char quote = 0;  // that of the string under way
  for (std::size_t i = 0; i < printed.size(); ++i) {
    const char c = printed[i];
    if (c == '\\' && i + 1 < printed.size()) {
      if (printed[++i] != '\'') json += c;
      json += printed[i];
    } else if ((c == '\'' || c == '"') && (quote == 0 || quote == c)) {
      quote = quote == 0 ? c : '\0';
      json += '"';
    } else {
      if (c == '"') json += '\\';
      json += c;
    }
  }
  try {
    return Json::parse(json);
  } catch (const Error&) {
    return std::nullopt;
  }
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

void read_printed_enums(Json& root) {
  for_each_schema(root, [](Json& schema) {
    Json* options = schema.find("enum");
    if (options == nullptr || !options->is_string()) return;
    if (std::optional<Json> list = printed_list(options->as_string())) *options = std::move(*list);
  });
}

void remove_nulls(Json& object) { std::erase_if(object.as_object(), is_unset); }

}  // namespace needle::schema
