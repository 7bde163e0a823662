// How the keys that a model writes correspond to those of the caller's schema.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/json.h"

namespace needle::chat {

// getHTTPResponse gives get_http_response. A name with any character outside ASCII stays as it is.
std::string snake_case(std::string_view name);

// For one value, and those inside it. An empty map changes nothing.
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

}  // namespace needle::chat
