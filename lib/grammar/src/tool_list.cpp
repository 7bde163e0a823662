#include "needle/grammar/tool_list.h"

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>

#include "needle/formats/error.h"
#include "needle/formats/text/json_stream.h"
#include "needle/grammar/schema/keywords.h"
#include "needle/grammar/schema/rewrite.h"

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

// A schema that is not plainly padded stays as it was written, for the model reads it so.
void remove_padding(Json& parameters) {
  if (!parameters.is_object()) return;
  Json fields = parameters;
  schema::remove_nulls(fields);
  if (!fields.as_object().empty() && !is_flat(fields)) {
    if (schema::has_null_padding(parameters)) schema::remove_null_padding(parameters);
  } else if (schema::has_null_padding(Json::Object{{"properties", parameters}})) {
    parameters = std::move(fields);
    for (Json::Member& field : parameters.as_object()) schema::remove_null_padding(field.value);
  }
}

// One of MCP's annotations.
std::optional<bool> hint_of(const Json& declared, std::string_view key) {
  const Json* annotations = declared.given("annotations");
  const Json* hint = annotations != nullptr ? annotations->given(key) : nullptr;
  return hint != nullptr && hint->is_bool() ? std::optional(hint->as_bool()) : std::nullopt;
}

Tool read_tool(Json declared) {
  const Json& name = declared.at("name");
  if (!name.is_string() || name.as_string().empty())
    fail("\"name\": found {:.60}; expected the tool's name", name.dump());
  for (Json::Member& member : declared.as_object())
    if (std::ranges::count(kSchemaKeys, member.key) != 0) {
      remove_padding(member.value);
      schema::read_printed_enums(member.value);
    }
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
  if (const Json* text = declared.given("description"); text != nullptr && text->is_string())
    tool.description = text->as_string();
  tool.is_read_only = hint_of(declared, "readOnlyHint");
  tool.is_destructive = hint_of(declared, "destructiveHint").value_or(false);
  if (parameters == nullptr || parameters->key == "parameters") {
    std::erase_if(declared.as_object(),
                  [](const auto& member) { return member.key == "triggers"; });
    if (std::string whole = declared.dump(); whole != tool.rendered)
      tool.declared = std::move(whole);
  }
  return tool;
}

// OpenAI and Anthropic tell their built-in tools by "type": "web_search", "bash_20250124". OpenAI's
// "custom" tool takes free text, while Anthropic's has a schema, and is a function.
bool has_built_in_type(const Json& entry) {
  const Json* given = entry.find("type");
  if (given == nullptr || !given->is_string() || find_any(entry, kSchemaKeys)) return false;
  const std::string& type = given->as_string();
  if (type == "function" || schema::types_named(type)) return false;
  const Json* name = entry.given("name");
  constexpr std::size_t kDateDigits = 8;
  const bool is_dated = type.size() - (type.find_last_not_of("0123456789") + 1) == kDateDigits;
  return name == nullptr || type == "custom" || is_dated ||
         (name->is_string() && type.starts_with(name->as_string()) && !entry.given("description"));
}

// Gemini has a key for each built-in tool, which holds its settings: "googleSearch": {}.
bool is_built_in_member(const Json::Member& member) {
  const auto is_among = [&](const Names& keys) {
    return std::ranges::count(keys, member.key) != 0;
  };
  const Json& settings = member.value;
  return settings.is_object() && !is_among(kListKeys) && !is_among(kSchemaKeys) &&
         !is_among(kMisnamedSchemaKeys) && !settings.given("name") &&
         !settings.given("description") && !find_any(settings, kSchemaKeys);
}

bool has_only_built_in_members(const Json& entry) {
  return std::ranges::any_of(entry.as_object(), is_built_in_member) &&
         std::ranges::all_of(entry.as_object(), [](const Json::Member& member) {
           return member.value.is_null() || is_built_in_member(member);
         });
}

// Unwraps the entries of a list, and sorts them into tools and the rest.
class Collector {
 public:
  ToolList read(const Json& list) && {
    collect(list);
    if (entries_ > 0 && list_.warnings.size() == entries_)
      fail("{}, and the list has none", list_.warnings.front());
    if (has_more_pages_)
      list_.warnings.emplace_back(
          R"(the list has a "nextCursor", so it is only one page of the server's tools)");
    return std::move(list_);
  }

 private:
  void collect(const Json& entry) {
    if (entry.is_array()) {
      for (const Json& item : entry.as_array()) collect(item);
    } else if (!entry.is_object() || !(unwrap(entry) || skip_built_in(entry))) {
      count_entry();
      add_tool(entry);
    }
  }

  void add_tool(const Json& entry) {
    const auto leave_out = [&](std::string reason) {
      list_.unreadable.push_back(
          {list_.tools.size() + list_.unreadable.size(), entry.dump(), std::move(reason)});
    };
    Tool tool;
    try {
      tool = read_tool(entry);
    } catch (const Error& error) {
      return leave_out(fmt::format("tool {}: {}", entries_, error.what()));
    }
    if (!group_.empty()) tool.origin = {group_, tool.name};
    if (const auto taken = places_.find(tool.name); taken != places_.end()) {
      const auto [place, earlier_entry] = taken->second;
      Tool& earlier = list_.tools[place];
      if (tool.origin && (!earlier.origin || earlier.origin->group != group_)) {
        qualify(tool, entry);
      } else if (!tool.origin && earlier.origin) {
        places_.erase(taken);
        qualify(earlier, *earlier_entry);
        if (!places_.try_emplace(earlier.name, place, earlier_entry).second)
          throw Error(clash(earlier));
      }
    }
    const auto [namesake, is_new] = places_.try_emplace(tool.name, list_.tools.size(), &entry);
    if (is_new) return list_.tools.push_back(std::move(tool));
    if (list_.tools[namesake->second.first].rendered != tool.rendered) throw Error(clash(tool));
    leave_out(clash(tool));
  }

  static std::string clash(const Tool& tool) {
    return fmt::format("two tools are named \"{:.100}\"; each needs a name of its own", tool.name);
  }

  // Tools of two groups may share a name, which a model could not tell apart.
  static void qualify(Tool& tool, Json entry) {
    const Tool::Origin origin = *tool.origin;
    entry.set("name", origin.group + "__" + origin.name);
    tool = read_tool(std::move(entry));
    tool.origin = origin;
  }

  // False if the entry is no wrapper.
  bool unwrap(const Json& entry) {
    const Json* type = entry.find("type");
    const bool is_group = type != nullptr && type->is_string() && type->as_string() == "namespace";
    if (entry.given("name") != nullptr && !is_group) return false;
    if (const Json* function = entry.given("function");
        function != nullptr && function->is_object()) {
      Json declared = *function;
      for (const char* key : {"annotations", "triggers"})  // which may be on either level
        if (const Json* outer = entry.given(key); outer != nullptr && !declared.given(key))
          declared.set(key, *outer);
      collect(declared);
      return true;
    }
    const Json::Member* inner = find_any(entry, kListKeys);
    if (inner == nullptr) return false;
    const std::string outer_group = group_;
    if (const Json* name = entry.given("name"); is_group && name != nullptr && name->is_string())
      group_ = name->as_string();
    collect(inner->value);
    group_ = outer_group;
    if (inner->key.ends_with("eclarations")) skip_built_in_members(entry);
    if (inner->key == "tools")  // of several pages, the last one decides
      has_more_pages_ = entry.given("nextCursor") || entry.given("next_cursor");
    return true;
  }

  // False if the entry is not built in.
  bool skip_built_in(const Json& entry) {
    if (has_built_in_type(entry))
      skip(entry.at("type").as_string());
    else if (has_only_built_in_members(entry))
      skip_built_in_members(entry);
    else
      return false;
    return true;
  }

  void skip_built_in_members(const Json& entry) {
    for (const Json::Member& member : entry.as_object())
      if (is_built_in_member(member)) skip(member.key);
  }

  void skip(const std::string& kind) {
    count_entry();
    list_.warnings.push_back(
        fmt::format("tool {}: skipped, since {:.60} is no function", entries_, Json(kind).dump()));
  }

  void count_entry() {
    if (++entries_ > kMaxTools) fail("more than the limit of {} tools", kMaxTools);
  }

  ToolList list_;
  // By name, each tool's place and the entry that it was read from.
  std::unordered_map<std::string, std::pair<std::size_t, const Json*>> places_;
  std::string group_;  // that is being read
  std::size_t entries_ = 0;
  bool has_more_pages_ = false;
};

std::size_t count_values(const Json& value) {
  std::size_t count = 1;
  if (value.is_array())
    for (const Json& item : value.as_array()) count += count_values(item);
  if (value.is_object())
    for (const Json::Member& member : value.as_object()) count += count_values(member.value);
  return count;
}

Json parse_values(std::string_view text) {
  Json::Array values;
  std::size_t held = 0;
  JsonStream stream(JsonStream::Arrays::whole, [&](Json value, std::size_t line) {
    if (values.size() == kMaxTools) fail("more than the limit of {} tools", kMaxTools);
    if ((held += count_values(value)) > Json::kMaxValues)
      fail("line {}: more than the limit of {} JSON values", line, Json::kMaxValues);
    values.push_back(std::move(value));
  });
  stream.add_lines(text);
  stream.finish();
  if (values.empty()) fail("found nothing; expected a list of tools in JSON");
  return values;
}

}  // namespace

ToolList read_tool_list(const Json& list) {
  if (list.is_string()) return read_tool_text(list.as_string());
  return Collector().read(list);
}

void ToolList::expect_all_readable() const {
  if (!unreadable.empty()) throw Error(unreadable.front().reason);
}

ToolList read_tool_text(std::string_view text) { return read_tool_list(parse_values(text)); }

std::vector<Tool> parse_tools(const Json& list) {
  ToolList read = read_tool_list(list);
  read.expect_all_readable();
  return std::move(read.tools);
}

std::vector<Tool> parse_tools(std::string_view text) { return parse_tools(parse_values(text)); }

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
  return {.name = declared.at("name").as_string(),
          .parameters = schema,
          .rendered = declared.dump(),
          .extracts = true};
}

void allow_local_times(Json& schema) {
  schema::for_each_schema(schema, [](Json& part) {
    const Json* format = part.find("format");
    if (format == nullptr || !format->is_string()) return;
    if (format->as_string() == "time" || format->as_string() == "date-time")
      part.set("format", "iso-" + format->as_string());
  });
}

}  // namespace needle
