// Whether the values in a call come from what the model was told.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arguments.h"

namespace needle::guard {

// Whether `value` is the quantity as it was written, or converted to the argument's unit.
bool gives_value(const Quantity& quantity, const Argument& argument, double value);

// The minutes after midnight of "19:30", "07:30:00" and the like.
std::optional<int> time_of_day(std::string_view text);

// The requests and tool results of a conversation, and its system text.
class Sources {
 public:
  Sources(std::span<const std::string_view> inputs, std::string_view system);

  // Booleans, nulls, listed values, ISO dates and strings of up to two bytes need no source.
  bool ground(const Argument& argument) const;

  // Whether they have the argument's value, even if it is a listed one.
  bool mention(const Argument& argument) const;

  // Whether a number is the hour or the minute of one of their times of day.
  bool is_part_of_time(const Argument& argument) const;

  std::span<const Text> texts() const { return texts_; }

 private:
  bool have_string(std::string_view text) const;

  std::vector<Text> texts_;
  std::vector<std::string> squeezed_;
};

}  // namespace needle::guard
