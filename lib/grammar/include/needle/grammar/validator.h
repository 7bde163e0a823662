// Validation against the schemas as they were written. No automaton of the grammar judges a value.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "needle/formats/json.h"
#include "needle/grammar/tool_list.h"

namespace needle {

struct Violation {
  std::string pointer;  // into the instance
  std::string keyword;
  std::string message;  // one line that says it all, with the pointer and the keyword
};

// Drafts 4 to 2020-12. Constant, cheap to copy, and safe to share between threads.
class Validator {
 public:
  // A schema that cannot be read is an Error.
  explicit Validator(const Json& schema);

  // The first violation, if there is one.
  std::optional<Violation> validate(const Json& instance) const;

 private:
  struct Schema;
  std::shared_ptr<const Schema> schema_;
};

// Checks that `calls` is an array of {"name", "arguments"}, that each names one of `tools`, and
// that its arguments fit. Only the schemas of the tools that are called are read.
std::optional<Violation> validate_calls(const Json& calls, std::span<const Tool> tools);

}  // namespace needle
