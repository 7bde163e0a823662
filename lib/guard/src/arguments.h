// A call, with what its tool's declaration says of it and of each argument.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "needle/grammar/schema/document.h"
#include "needle/grammar/tool_list.h"
#include "reading/quantities.h"

namespace needle::guard {

// What a string such as "19:30", "2027-03-07" or "2027-03-07T19:30:00Z" holds.
struct Moment {
  static Moment in(std::string_view text);

  std::optional<std::chrono::sys_days> day;
  std::optional<int> minute;  // after midnight
  std::string separator = "T";
  std::string ending;  // the seconds and the offset

  std::string text() const;
};

// A string, number, boolean or null at any depth, or a property that the call leaves out.
struct Argument {
  std::string path;       // "key", "key.inner" or "key[0]"
  std::string name;       // the last one in the path
  const Json* value;      // null if it is left out
  const Json* holder;     // the object or the array that has it
  schema::Nodes schemas;  // it must fit one of these; several come from the branches of an anyOf
  bool is_required = false;
  bool is_listed = false;  // an enum or a const fixes it
  Words key;               // the words of its name

  // What the schemas say, through any references and branches.
  bool takes_numbers = false;
  bool takes_date = false;
  bool takes_time = false;
  std::optional<double> least;
  std::optional<double> most;
  std::size_t longest = SIZE_MAX;
  std::vector<const Json*> options;  // the values that are listed
  const Json* fallback = nullptr;    // its "default"
  const Json* examples = nullptr;
  std::string_view description_text;
  Words description;
  const Unit* unit = nullptr;  // if its name, or else its description, has exactly one
  bool is_named_for_unit = false;

  Moment moment;               // of its value
  std::vector<Span> given_at;  // the words of the request that give its value

  bool is_absent() const { return value == nullptr || value->is_null(); }
  bool is_number() const { return value != nullptr && value->is_number(); }
  bool is_string() const { return value != nullptr && value->is_string(); }
  bool is_free_text() const { return is_string() && !is_listed && !moment.day && !moment.minute; }
  bool is_default() const;
  bool allows(const Json& candidate) const;
};

struct Call {
  enum class Effect { acts, reads, unknown };

  // The call is valid for the tool, and both outlive this.
  Call(const Json& call, const Tool& called);

  const Json* json;
  const Tool* tool;
  std::unique_ptr<const schema::Document> document;
  std::vector<Argument> arguments;

  Words name;
  Words description;  // empty if it only repeats the name
  Effect effect;

  bool acts() const { return effect == Effect::acts; }
  bool reads() const { return effect == Effect::reads; }
  // Whether its name or description has such a word.
  bool is_about(Sense sense) const { return name.has(sense) || description.has(sense); }
};

// The value of a JSON number, or an infinity if it is too large.
double number_in(const Json& value);

}  // namespace needle::guard
