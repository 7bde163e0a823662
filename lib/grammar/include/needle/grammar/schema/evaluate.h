// Whether a value fits a schema, by walking the two together.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "needle/grammar/schema/node.h"

namespace needle::schema {

// A value that takes more than either is held to be invalid.
inline constexpr std::size_t kMaxEvaluationDepth = 1'000;
inline constexpr std::size_t kMaxEvaluationSteps = 50'000'000;

struct Failure {
  const Json* value;
  const Node* schema;
  std::string_view keyword;
  std::optional<std::string_view> key;  // the one that is missing, or not allowed
  bool gave_up = false;                 // a limit was reached before the answer
};

// `fixed` gains the parts of a valid value that an enum or a const applies to.
std::optional<Failure> evaluate(const Node& schema, const Json& value,
                                std::vector<const Json*>* fixed = nullptr);

inline bool fits(const Node& schema, const Json& value) { return !evaluate(schema, value); }

// Leaves out the schema's references, its allOf, anyOf and oneOf, and what depends on those: its
// unevaluatedItems and unevaluatedProperties.
bool fits_own_keywords(const Node& schema, const Json& value);

}  // namespace needle::schema
