// The names of types: JSON Schema's, and those that lists made from Python signatures have.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "needle/grammar/schema/keywords.h"

namespace needle::schema {

inline constexpr std::size_t kLongestTypeWord = 1'000;  // in bytes

// Takes any letter case, and annotations such as "dict", "List[str]", "Union[int, str]",
// "int | None" and "str, optional". Only the outermost types count: "List[str]" is any array.
std::optional<Types> types_named(std::string_view word);

}  // namespace needle::schema
