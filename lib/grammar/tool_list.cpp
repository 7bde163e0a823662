#include "needle/grammar/tool_list.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "needle/formats/error.h"
#include "needle/formats/trim.h"
#include "needle/grammar/schema/keywords.h"

namespace needle {
namespace {

using Names = std::array<std::string_view, 5>;
constexpr Names kListKeys{"tools", "result", "functions", "functionDeclarations",
                          "function_declarations"};
constexpr Names kSchemaKeys{"parameters", "input_schema", "inputSchema", "parametersJsonSchema",
                            "parameters_json_schema"};
constexpr Names kMisnamedSchemaKeys{"arguments", "args", "params", "schema", "properties"};

const Json::Member* find_any(const Json& object, const Names& keys) {
  for (const std::string_view key : keys)
    for (const Json::Member& member : object.as_object())
      if (member.key == key && !member.value.is_null()) return &member;
  return nullptr;
}

// Flat parameters map each name straight to its schema: {"city": {"type": "string"}}. They may be
// called "type" or "items", so the shape of the values has to decide.
bool is_flat(const Json& parameters) {
  if (!parameters.is_object() || parameters.as_object().empty()) return false;
  const auto types_in = [](const Json::Member& member) {
    return member.value.is_string() ? schema::types_named(member.value.as_string()) : std::nullopt;
  };
  // Beside {"minutes": "integer"}, {"title": "string"} is a field too.
  const bool has_words = std::ranges::any_of(parameters.as_object(), [&](const auto& member) {
    return types_in(member) && !schema::takes_word(member.key);
  });
  const auto is_field = [&](const Json::Member& member) {
    if (member.value.is_object()) return true;
    const std::optional<schema::Types> types = types_in(member);
    return has_words && types && (member.key != "type" || types != schema::kObject);
  };
  const auto cannot_be_keyword = [](const Json::Member& member) {
    const Json* required = member.value.find("required");
    if (!schema::holds_schemas(member.key)) return !member.key.starts_with("x-");
    return required != nullptr && required->is_bool();
  };
  const Json* properties = parameters.find("properties");
  const Json* type = properties != nullptr ? properties->find("type") : nullptr;
  if (properties != nullptr && (type == nullptr || !type->is_string())) return false;
  return std::ranges::all_of(parameters.as_object(), is_field) &&
         std::ranges::any_of(parameters.as_object(), cannot_be_keyword);
}

// A field's own "required": true is draft 3's spelling, which the compiler reads as it stands.
Json object_of(Json::Object fields) {
  for (Json::Member& field : fields)
    if (field.value.is_string()) field.value = Json::Object{{"type", field.value}};
  return Json::Object{{"type", "object"}, {"properties", std::move(fields)}};
}

Json parameters_schema(const Json::Member* given) {
  if (given == nullptr || (given->value.is_object() && given->value.as_object().empty()))
    return object_of({});
  if (is_flat(given->value)) return object_of(given->value.as_object());
  if (!given->value.is_object() && !given->value.is_bool())
    fail("\"{}\": found {}; expected a JSON Schema", given->key, given->value.type_name());
  return given->value;
}

std::string render(const Json& declared, const Json::Member* parameters) {
  const bool renamed = parameters != nullptr && parameters->key != "parameters";
  Json::Object shown;
  for (const Json::Member& member : declared.as_object())
    if (member.key == "name" || (member.key == "description" && !member.value.is_null()) ||
        (&member == parameters && !renamed))
      shown.push_back(member);
  if (renamed) {
    if (shown.front().key != "name") std::swap(shown.front(), shown.back());
    shown.push_back({"parameters", parameters->value});
  }
  return Json(std::move(shown)).dump();
}

Tool read_tool(const Json& declared) {
  const Json& name = declared.at("name");
  if (!name.is_string() || name.as_string().empty())
    fail("\"name\": found {:.60}; expected the tool's name", name.dump());
  const Json::Member* parameters = find_any(declared, kSchemaKeys);
  // Otherwise the tool would seem to take no arguments.
  for (const Json::Member& member : declared.as_object())
    if (parameters == nullptr && member.value.is_object() &&
        std::ranges::count(kMisnamedSchemaKeys, member.key) != 0)
      fail("found \"{}\"; expected the schema under \"parameters\"", member.key);
  Tool tool{name.as_string(), parameters_schema(parameters), render(declared, parameters)};
  if (const Json* triggers = declared.given("triggers"))
    within("\"triggers\"", [&] {
      for (const Json& trigger :
           triggers->is_array() ? triggers->as_array() : Json::Array(1, *triggers))
        tool.triggers.push_back(trigger.as_string());
    });
  return tool;
}

void collect(const Json& entry, ToolList& list) {
  if (entry.is_array()) {
    for (const Json& item : entry.as_array()) collect(item, list);
    return;
  }
  if (entry.is_object() && entry.find("name") == nullptr) {
    if (const Json* function = entry.find("function")) return collect(*function, list);
    if (const Json::Member* inner = find_any(entry, kListKeys)) return collect(inner->value, list);
  }
  const std::size_t before = list.tools.size() + list.unreadable.size();
  if (before == kMaxTools) fail("more than the limit of {} tools", kMaxTools);
  try {
    list.tools.push_back(read_tool(entry));
  } catch (const Error& error) {
    list.unreadable.push_back(fmt::format("tool {}: {}", before + 1, error.what()));
  }
}

bool is_blank(std::string_view text) { return trimmed(text).empty(); }

std::size_t count_values(const Json& value) {
  std::size_t count = 1;
  if (value.is_array())
    for (const Json& item : value.as_array()) count += count_values(item);
  if (value.is_object())
    for (const Json::Member& member : value.as_object()) count += count_values(member.value);
  return count;
}

// JSON Lines if the first line is a whole value and more follows; one value otherwise.
Json parse_value_or_lines(std::string_view text) {
  Json::Array values;
  std::size_t line_number = 1;
  std::size_t held = 0;
  for (std::string_view rest = text; !rest.empty(); ++line_number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (is_blank(line)) continue;
    if (values.size() == kMaxTools) fail("more than the limit of {} tools", kMaxTools);
    try {
      values.push_back(Json::parse(line, line_number));
    } catch (const Error&) {
      if (!values.empty() || is_blank(rest)) throw;
      return Json::parse(text);
    }
    if ((held += count_values(values.back())) > Json::kMaxValues)
      fail("line {}: more than the limit of {} JSON values", line_number, Json::kMaxValues);
  }
  if (values.empty()) fail("found nothing; expected a list of tools in JSON");
  return values;
}

}  // namespace

ToolList read_tool_list(const Json& list) {
  if (list.is_string()) return read_tool_text(list.as_string());
  ToolList read;
  collect(list, read);
  std::unordered_set<std::string_view> names;
  for (const Tool& tool : read.tools)
    if (!names.insert(tool.name).second)
      fail("two tools are named \"{:.100}\"; each needs a name of its own", tool.name);
  return read;
}

ToolList read_tool_text(std::string_view text) {
  return read_tool_list(parse_value_or_lines(text));
}

std::vector<Tool> parse_tools(const Json& list) {
  ToolList read = read_tool_list(list);
  if (!read.unreadable.empty()) throw Error(read.unreadable.front());
  return std::move(read.tools);
}

std::vector<Tool> parse_tools(std::string_view text) {
  return parse_tools(parse_value_or_lines(text));
}

Tool tool_from_schema(const Json& schema) {
  if (!schema.is_object()) fail("found {}; expected the schema of an object", schema.type_name());
  const Json* type = schema.find("type");
  if (type && !(within("/type", [&] { return schema::types_of(*type); }) & schema::kObject))
    fail("/type: found {:.60}; expected \"object\" at the schema's root", type->dump());

  const Json* title = schema.find("title");
  const bool titled = title != nullptr && title->is_string() && !title->as_string().empty();
  Json declared = Json::Object{{"name", titled ? *title : Json("extract")}};
  if (const Json* description = schema.find("description"))
    declared.set("description", *description);
  declared.set("parameters", schema);
  return {declared.at("name").as_string(), schema, declared.dump()};
}

}  // namespace needle
