// The tools that one prompt shows, as the caller wrote them and as the model knows them.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "needle/grammar/grammar.h"

namespace needle {

// How the keys that a model writes correspond to those of the caller's schema, for one value and
// those inside it. An empty map changes nothing.
class KeyMap {
 public:
  struct Changes {
    bool renames = false;  // properties get names in snake_case
    bool relaxes = false;  // a required property that may be null becomes optional
  };

  // Changes the schema, and returns the way back. A part whose meaning hangs on the spelling or the
  // presence of its keys, as with patternProperties, stays as it is.
  static KeyMap apply(Json& schema, Changes changes);

  // From what the model wrote to what the caller expects. Members keep their places, and nulls come
  // after them. It is an Error if two keys then have one name.
  void restore(Json& value) const;

  // The other way.
  void show(Json& value) const;

 private:
  struct Key;
  class Builder;

  std::vector<Key> keys_;
  std::shared_ptr<const KeyMap> items_;   // of an array
  std::shared_ptr<const KeyMap> others_;  // for the members that keys_ does not name
};

struct KeyMap::Key {
  std::string own;
  std::string shown;
  bool is_null_if_absent = false;
  KeyMap inner;
};

struct ShownTool {
  Tool tool;  // its `parameters` are for the grammar, and its `rendered` text for the prompt
  KeyMap keys;
  bool takes_date = false;
};

// The tools are in their declared order.
struct Offer {
  std::vector<Tool> tools;       // as the caller wrote them
  std::vector<ShownTool> shown;  // the same, as the model knows them
  std::string text;              // the list in the prompt
  Grammar grammar;
  std::vector<std::string> triggered;  // the caller's names for the tools whose trigger matched
  std::optional<Grammar> triggered_grammar;  // if there are any: one call or more, to only those

  bool takes_date() const { return std::ranges::any_of(shown, &ShownTool::takes_date); }

  // A list of calls, from the model's names to the caller's, and the other way. What is not a call
  // to one of the tools stays as it is.
  void restore(Json& calls) const;
  void show(Json& calls) const;
};

// Reads {"name", "arguments"}, or OpenAI's form of it: in a "function" wrapper, and with the
// arguments as JSON text. Arguments that are absent or blank are {}.
Json read_call(const Json& call);

// The same for an array of them, which may also be JSON text. Errors name its `key`.
Json::Array read_calls(const Json& calls, std::string_view key);

// For a caller that can mend a call: the arguments alone.
Json read_arguments(const Json* written);

}  // namespace needle
