// The numbers and times of day in a text, in the ways that people write them.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "units.h"
#include "words.h"

namespace needle::guard {

struct Quantity {
  std::vector<double> readings;  // the likeliest first: 1,200 is 1200, or in Germany 1.2
  const Unit* unit = nullptr;
  std::size_t first = 0;  // its words, the unit's included, are [first, end)
  std::size_t end = 0;
  // It is an amount of something, and not an ordinal or a part of a time, a date or a code.
  bool is_amount = true;
};

struct Text {
  explicit Text(std::string_view text);

  Words words;
  // "1 hour 30 minutes" gives three: each part, and their sum, which spans both.
  std::vector<Quantity> quantities;
  std::vector<int> times;  // in minutes after midnight; 7:10 with no am or pm gives two
};

}  // namespace needle::guard
