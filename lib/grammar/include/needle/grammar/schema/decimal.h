// Exact decimal numbers. A schema's 0.1 and 18446744073709551615 mean what they say.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace needle::schema {

// The value is 0.digits x 10^point, so 120 is {"12", 3} and 0.05 is {"5", -1}.
struct Decimal {
  bool negative = false;
  std::string digits;  // without leading or trailing zeros; empty for zero
  std::int64_t point = 0;

  // `spelling` is a JSON number.
  static Decimal parse(std::string_view spelling);

  bool is_zero() const { return digits.empty(); }
  bool is_whole() const { return point >= std::ssize(digits); }
  bool is_multiple_of(const Decimal& divisor) const;

  Decimal operator-() const { return {!negative && !is_zero(), digits, point}; }
  // The least whole number that is greater.
  Decimal next_whole() const;

  // The magnitude, if it is whole and below 10^18.
  std::optional<std::uint64_t> small_magnitude() const;
  double to_double() const;
  // One spelling for each value.
  std::string canonical() const;

  bool operator==(const Decimal& other) const = default;
  std::strong_ordering operator<=>(const Decimal& other) const;
};

// Whether a JSON number has neither a fraction nor an exponent.
inline bool is_plain_integer(std::string_view spelling) {
  return spelling.find_first_of(".eE") == std::string_view::npos;
}

}  // namespace needle::schema
