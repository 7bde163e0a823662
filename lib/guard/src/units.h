// The everyday units, so that "2 hours" can explain the 120 in a call.
#pragma once

#include <span>
#include <string_view>

namespace needle::guard {

enum class Dimension { time, length, mass, volume, temperature, speed, data, money, share };

struct Unit {
  Dimension dimension;
  double size;  // in the dimension's base unit; 0 for "degrees", which may be of any scale
  std::string_view names;
  double zero = 0;  // its reading where the base unit reads 0

  bool is_exact() const { return size != 0; }
};

std::span<const Unit> all_units();

// Null if the word names none.
const Unit* unit_named(std::string_view word);

// The units are exact, and of one dimension.
inline double convert(double amount, const Unit& from, const Unit& to) {
  return (amount - from.zero) * from.size / to.size + to.zero;
}

}  // namespace needle::guard
