// Values that fit a schema, each with the words that a person would say for it.
#pragma once

#include <chrono>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "needle/grammar/tool_list.h"

namespace needle::data {

// A seed gives the same numbers everywhere, which the standard's distributions do not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t count) { return static_cast<std::size_t>(engine_() % count); }
  bool one_in(std::size_t count) { return below(count) == 0; }
  const auto& pick(const auto& items) { return items[below(std::size(items))]; }

 private:
  std::mt19937_64 engine_;
};

struct Argument {
  std::string name;
  const Json* schema;
  bool is_required;
};

// The required ones come first, as the model is shown them.
std::vector<Argument> arguments_of(const Tool& tool);

// With local references followed, and with the first branch of a choice that is not null.
Json resolved(const Json& schema, const Json& root);
bool has_type(const Json& schema, std::string_view type);

// The schema of "1..10". Empty for any other text.
std::optional<Json> range_in(std::string_view text);

// "set_light" and "setLight" are "set light".
std::string spoken_name(std::string_view name);

struct Drawn {
  Json value;
  std::string words;
};

struct ValueDrawer {
  Random& random;
  const Json& root;  // the tool's parameters
  bool is_english = true;
  std::chrono::sys_days today;

  // Empty if the schema does not say enough, as for any string. The value may yet break a keyword.
  std::optional<Drawn> draw(const Json& schema, bool is_item = false) const;

 private:
  Drawn say(const Json& value) const;
  Drawn number(const Json& schema) const;
  Drawn time() const;
  Drawn date() const;
  std::optional<Drawn> text(const Json& schema) const;
  std::optional<Drawn> list(const Json& schema) const;
};

}  // namespace needle::data
