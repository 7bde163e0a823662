// Changes to the JSON of a schema, made before it is read.
#pragma once

#include <functional>

#include "needle/formats/json.h"

namespace needle::schema {

// Calls visit(keyword, subschema) for each object directly under one of the schema's keywords.
void for_each_subschema(Json& schema, const std::function<void(std::string_view, Json&)>& visit);

// Calls `visit` with each schema that is an object, from the outside in. It may change the schema.
void for_each_schema(Json& root, const std::function<void(Json&)>& visit);

// Columnar formats such as Arrow give every object the keys of all the others, with null values.
// This detects that padding by a property whose schema is null, which has no other meaning.
bool has_null_padding(Json schema);

// Removes the properties and keywords that are null, even "const" and "default".
void remove_null_padding(Json& schema);

// LiteLLM writes an "enum" as the text that Python prints for it: "['a', 'b']". This makes each
// such text a list.
void read_printed_enums(Json& root);

// Removes the object's own members that are null.
void remove_nulls(Json& object);

}  // namespace needle::schema
