// Whether the values in a call come from what the model was told.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "arguments.h"
#include "reading/text.h"

namespace needle::guard {

// Whether `value` is the quantity as it was written, or converted to the argument's unit.
bool gives_value(const Quantity& quantity, const Argument& argument, double value);

// Whether a number is the hour or the minute of a time, in an argument that is named so.
bool gives_value(const TimeOfDay& time, const Argument& argument);

// Some of a conversation's requests and tool results, or its system text.
class Sources {
 public:
  void add(std::string_view text);
  // Without its `date:` entry, which would lend its digits to any call.
  void add_system(std::string_view system);

  bool empty() const { return texts_.empty(); }

  // Whether they have the argument's value, even if it is a listed one.
  bool mention(const Argument& argument) const;

  // Whether they have any word of a string, or any date.
  bool have_part_of(const Words& value) const;
  bool have_date() const;

 private:
  bool have_number(const Argument& argument) const;
  bool have_option(std::string_view option) const;
  bool have_string(std::string_view text) const;

  std::vector<Text> texts_;
  std::vector<std::string> squeezed_;
};

// Booleans, nulls, listed values, ISO dates and strings of up to two bytes need no source.
bool needs_grounding(const Argument& argument);

}  // namespace needle::guard
