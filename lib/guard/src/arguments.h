// A call's arguments, each beside what its schema says of it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "needle/grammar/schema/document.h"
#include "needle/grammar/tool_list.h"
#include "needle/guard/guard.h"
#include "quantities.h"

namespace needle::guard {

using Reason = Objection::Reason;

// A string, number, boolean or null at any depth, or a property that the call leaves out.
struct Argument {
  std::string path;       // "key", "key.inner" or "key[0]"
  Words key;              // the words of the last name in the path
  const Json* value;      // null if it is left out
  schema::Nodes schemas;  // it must fit one of these; several come from the branches of an anyOf
  bool is_required = false;
  bool is_listed = false;  // an enum or a const fixes it

  // What the schemas say, through any references and branches.
  bool takes_numbers = false;
  std::optional<double> least;
  std::optional<double> most;
  std::size_t longest = SIZE_MAX;
  std::size_t options = 0;  // the values that are listed
  Words description;
  const Unit* unit = nullptr;  // if its name, or else its description, has exactly one
  bool is_named_for_unit = false;

  bool is_number() const { return value != nullptr && value->is_number(); }
  bool is_string() const { return value != nullptr && value->is_string(); }
  bool allows(double number) const;
};

struct Call {
  // The call is valid for the tool, and both outlive this.
  Call(const Json& call, const Tool& called);

  const Tool* tool;
  std::unique_ptr<const schema::Document> document;
  std::vector<Argument> arguments;
};

// The value of a JSON number, or an infinity if it is too large.
double number_in(const Json& value);

}  // namespace needle::guard
