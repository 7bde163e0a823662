// The words of JSON Schema, from draft 3 to 2020-12.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "needle/formats/json.h"

namespace needle::schema {

// A set of the bits below.
using Types = std::uint8_t;
inline constexpr Types kNull = 1;
inline constexpr Types kBoolean = 2;
inline constexpr Types kInteger = 4;
inline constexpr Types kFraction = 8;  // a number that is not whole
inline constexpr Types kString = 16;
inline constexpr Types kArray = 32;
inline constexpr Types kObject = 64;
inline constexpr Types kNumber = kInteger | kFraction;
inline constexpr Types kAnyType = 127;

// The value of a "type" keyword. A word that names no type is an Error.
Types types_of(const Json& type);

// Whether it is a keyword whose value could be a type's name.
bool takes_word(std::string_view key);

// Whether it is a keyword that can describe an object, and whose value is itself an object.
bool holds_schemas(std::string_view key);

// Whether it is a keyword whose value is an instance, or a list of them, and so no schema.
bool holds_data(std::string_view key);

// Whether it is "$defs", in the spelling of any draft.
bool holds_definitions(std::string_view key);

// Whether it is a keyword whose value maps names to schemas.
bool holds_named_schemas(std::string_view key);

inline constexpr std::size_t kLongestTypeWord = 1'000;  // in bytes

// A type's name: JSON Schema's, or one that a list made from Python signatures has.
// Takes any letter case, and annotations such as "dict", "List[str]", "Union[int, str]",
// "int | None" and "str, optional". Only the outermost types count: "List[str]" is any array.
std::optional<Types> types_named(std::string_view word);

}  // namespace needle::schema
