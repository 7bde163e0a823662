// The numbers in a text, in the ways that people write and say them, with their units.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "reading/words.h"

namespace needle::guard {

enum class Dimension { time, length, mass, volume, temperature, speed, data, money, share };

struct Unit {
  Dimension dimension;
  double size;      // in the dimension's base unit; 0 for "degrees", which may be of any scale
  double zero = 0;  // its reading where the base unit reads 0

  bool is_exact() const { return size != 0; }
};

std::span<const Unit> all_units();
inline const Unit* unit_of(UnitName name) { return &all_units()[name]; }
// Null if the word names none.
const Unit* unit_of(const Word& word);

// The units are exact, and of one dimension.
inline double convert(double amount, const Unit& from, const Unit& to) {
  return (amount - from.zero) * from.size / to.size + to.zero;
}

struct Quantity : Span {         // the unit's words included
  std::vector<double> readings;  // the likeliest first: 1,200 is 1200, or in Germany 1.2
  const Unit* unit = nullptr;
  // It is an amount of something, and not an ordinal or a part of a time, a date or a code.
  bool is_amount = true;
  // "1 hour 30 minutes" is one amount of 90 minutes, and "three fifty" is 350. Each has two parts.
  std::vector<Quantity> parts;

  bool is_duration() const { return unit != nullptr && unit->dimension == Dimension::time; }
  double seconds() const { return readings[0] * unit->size; }
};

// In the order of the words.
std::vector<Quantity> quantities_in(const Words& words);

// A whole number under 100 that starts at word `at`: "7", "twenty five", "23rd", "thirty-first".
struct SmallNumber {
  int value;
  std::size_t end;
  bool is_ordinal;
};
std::optional<SmallNumber> small_number_at(const Words& words, std::size_t at);

}  // namespace needle::guard
