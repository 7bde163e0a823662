// Numbers within bounds, judged from their first bytes. There is no automaton: the digits so far
// are compared with the digits of the bounds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "needle/grammar/schema/node.h"

namespace needle::grammar {

using schema::Decimal;

// A number has at most this many digits, unless its bounds have more. It may have as many zeros
// after "0." besides, and an exponent of three digits.
inline constexpr int kMaxDigits = 24;

// The start of a JSON number.
struct NumberText {
  enum class Part : std::uint8_t { nothing, sign, whole, point, fraction, e, e_sign, exponent };

  // False if JSON has no such number. The text is then unchanged.
  [[nodiscard]] bool push(char byte);
  bool is_complete() const {
    return part == Part::whole || part == Part::fraction || part == Part::exponent;
  }
  Decimal value() const;

  Part part = Part::nothing;
  bool negative = false;
  bool negative_exponent = false;
  int point = 0;  // as in Decimal, before the exponent
  int exponent = 0;
  int exponent_digits = 0;
  std::string digits;  // from the first that is not zero
};

class Numbers {
 public:
  // Models learn to write 50.0 for an integer, and from draft 6 on that is one.
  enum class Spelling : std::uint8_t { digits, digits_or_point_zero, any };

  struct Demands {
    std::span<const schema::Bound> lower;
    std::span<const schema::Bound> upper;
    Spelling spelling;
    std::uint64_t step = 1;  // whole numbers must be multiples of it; over 1, they stay below 10^18
  };
  explicit Numbers(const Demands& demands);

  bool is_empty() const { return !positive_ && !negative_; }
  // The number of values, or `enough` if that is fewer.
  std::size_t count(std::size_t enough) const;
  std::optional<Decimal> only_value() const;
  // The heap memory that it holds.
  std::size_t bytes() const;

  bool can_end(const NumberText& text) const;
  // Whether more bytes can bring the text within the bounds. An exponent is counted on only after a
  // single digit before the point: under a maximum of 100, 1.5e1 can be written and 150e-1 cannot.
  bool can_finish(const NumberText& text) const;

 private:
  struct Magnitudes {  // inclusive
    Decimal low;
    Decimal high;
  };

  std::optional<Magnitudes> magnitudes(Decimal low, Decimal high) const;
  bool contains(const NumberText& text) const;
  bool can_finish_digits(const NumberText& text, const Magnitudes& range) const;

  bool whole_;
  bool allows_point_zero_;
  std::uint64_t step_;
  int most_digits_ = kMaxDigits;
  std::optional<Magnitudes> positive_;
  std::optional<Magnitudes> negative_;
};

}  // namespace needle::grammar
