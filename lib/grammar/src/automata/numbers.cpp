#include "automata/numbers.h"

#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "heap_bytes.h"

namespace needle::grammar {
namespace {

using Part = NumberText::Part;

constexpr int kExponentDigits = 3;
constexpr int kWidestBound = 80;  // whole numbers may be as wide as a bound of up to 256 bits

// Every reader can hold a magnitude between these two.
const Decimal& tiniest() {
  static const Decimal value = Decimal::parse("5e-324");
  return value;
}
const Decimal& largest() {
  static const Decimal value = Decimal::parse("1.7976931348623157e308");
  return value;
}

struct Interval {
  std::int64_t least;
  std::int64_t most;

  bool meets(Interval other) const {
    return std::max(least, other.least) <= std::min(most, other.most);
  }
};

// The least value that a lower bound admits. Just above an exclusive bound lie values that a reader
// would round back onto it, so the next double stands in for them.
Decimal least_admitted(const Decimal& bound, bool exclusive, bool whole) {
  if (whole) return exclusive || !bound.is_whole() ? bound.next_whole() : bound;
  if (!exclusive) return bound;
  const double next = std::nextafter(bound.to_double(), std::numeric_limits<double>::infinity());
  return Decimal::parse(std::isfinite(next) ? fmt::format("{}", next) : "1e309");
}

// The powers p for which 0.digits x 10^p lies between the bounds. Unless `exact`, also those for
// which more digits could put it there.
Interval points_for(std::string_view digits, bool exact, const Decimal& low, const Decimal& high) {
  const std::string_view trimmed = digits.substr(0, digits.find_last_not_of('0') + 1);
  const std::string_view least = low.digits;
  const bool below = exact ? trimmed < least : digits < least.substr(0, digits.size());
  return {low.is_zero() ? tiniest().point : low.point + (below ? 1 : 0),
          high.is_zero() ? INT32_MIN : high.point - (trimmed > high.digits ? 1 : 0)};
}

// The exponents, as they would be written, that bring the digits between the bounds.
Interval exponents_for(const NumberText& text, const Decimal& low, const Decimal& high) {
  if (text.digits.empty()) return low.is_zero() ? Interval{-308, 308} : Interval{1, 0};
  const Interval points = points_for(text.digits, true, low, high);
  const Interval shifts{points.least - text.point, points.most - text.point};
  return text.negative_exponent ? Interval{-shifts.most, -shifts.least} : shifts;
}

bool can_finish_exponent(const NumberText& text, Interval wanted) {
  if (text.part == Part::e) return wanted.meets({-999, 999});
  std::int64_t scale = 1;
  for (int digits = text.exponent_digits; digits <= kExponentDigits; ++digits, scale *= 10)
    if (wanted.meets({text.exponent * scale, (text.exponent + 1) * scale - 1})) return true;
  return false;
}

// Whether it ends with "." or ".0".
bool is_within_point_zero(const NumberText& text) {
  return text.part == Part::point ||
         (text.part == Part::fraction && std::ssize(text.digits) == text.point + 1 &&
          (text.digits.empty() || text.digits.back() == '0'));
}

bool can_finish_multiple(std::uint64_t start, std::uint64_t step, std::uint64_t low,
                         std::uint64_t high) {
  for (std::uint64_t width = 1; start <= high; start *= 10, width *= 10)
    if (std::min(start + width - 1, high) / step * step >= std::max(start, low)) return true;
  return false;
}

}  // namespace

bool NumberText::push(char byte) {
  const auto move = [&](bool allowed, Part next) {
    if (allowed) part = next;
    return allowed;
  };
  if (byte == '.') return move(part == Part::whole, Part::point);
  if (byte == 'e' || byte == 'E')
    return move(part == Part::whole || part == Part::fraction, Part::e);
  if (byte == '-' && part == Part::nothing) return negative = move(true, Part::sign);
  if (byte == '-' && part == Part::e) return negative_exponent = move(true, Part::e_sign);
  if (byte == '+') return move(part == Part::e, Part::e_sign);
  if (byte < '0' || byte > '9' || (part == Part::whole && digits.empty())) return false;

  if (part >= Part::e) {
    exponent = exponent * 10 + (byte - '0');
    ++exponent_digits;
    return move(true, Part::exponent);
  }
  const bool significant = byte != '0' || !digits.empty();
  if (significant) digits += byte;
  if (part < Part::point && significant) ++point;
  if (part >= Part::point && !significant) --point;
  return move(true, part < Part::point ? Part::whole : Part::fraction);
}

Decimal NumberText::value() const {
  if (digits.empty()) return {};
  return {negative, digits.substr(0, digits.find_last_not_of('0') + 1),
          point + (negative_exponent ? -exponent : exponent)};
}

Numbers::Numbers(const Demands& demands)
    : whole_(demands.spelling != Spelling::any),
      allows_point_zero_(demands.spelling == Spelling::digits_or_point_zero),
      step_(demands.step) {
  Decimal low = -largest();
  Decimal high = largest();
  for (const schema::Bound& bound : demands.lower)
    low = std::max(low, least_admitted(bound.value, bound.exclusive, whole_));
  for (const schema::Bound& bound : demands.upper)
    high = std::min(high, -least_admitted(-bound.value, bound.exclusive, whole_));

  const Decimal nearest_to_zero = std::max({low, -high, Decimal{}});
  std::int64_t needed = whole_ ? nearest_to_zero.point + 1 : 0;
  for (const Decimal* bound : {&low, &high})
    needed = std::max<std::int64_t>(
        {needed, std::ssize(bound->digits), bound->point <= kWidestBound ? bound->point : 0});
  most_digits_ = static_cast<int>(std::max<std::int64_t>(kMaxDigits, needed));

  positive_ = magnitudes(low, high);
  if (low.negative) negative_ = magnitudes(-high, -low);
}

std::optional<Numbers::Magnitudes> Numbers::magnitudes(Decimal low, Decimal high) const {
  if (high.negative) return std::nullopt;
  low = low.negative || low.is_zero() ? Decimal{} : std::max(low, tiniest());
  if (high < tiniest()) high = {};
  if (whole_)
    high = std::min(high, Decimal::parse(std::string(step_ > 1 ? 18 : most_digits_, '9')));
  if (low > high) return std::nullopt;
  if (step_ > 1 && *high.small_magnitude() / step_ * step_ < *low.small_magnitude())
    return std::nullopt;
  return Magnitudes{std::move(low), std::move(high)};
}

std::size_t Numbers::count(std::size_t enough) const {
  if (only_value()) return std::min<std::size_t>(1, enough);
  if (!whole_) return enough;
  // If the negative range holds zero, the positive one does too. Start at -1 to count it once.
  std::size_t total = negative_ && negative_->low.is_zero() ? SIZE_MAX : 0;
  for (const auto* range : {&positive_, &negative_}) {
    if (!*range) continue;
    const auto high = (*range)->high.small_magnitude();
    if (!high) return enough;
    total += *high / step_ + 1 - (*(*range)->low.small_magnitude() + step_ - 1) / step_;
  }
  return std::min(total, enough);
}

std::optional<Decimal> Numbers::only_value() const {
  if (positive_.has_value() == negative_.has_value()) return std::nullopt;
  const Magnitudes& range = positive_ ? *positive_ : *negative_;
  if (range.low != range.high) return std::nullopt;
  return positive_ ? range.low : -range.low;
}

std::size_t Numbers::bytes() const {
  std::size_t total = 0;
  for (const auto* range : {&positive_, &negative_})
    if (*range) total += heap_bytes((*range)->low.digits) + heap_bytes((*range)->high.digits);
  return total;
}

bool Numbers::can_end(const NumberText& text) const { return text.is_complete() && contains(text); }

bool Numbers::contains(const NumberText& text) const {
  const Magnitudes& range = text.negative ? *negative_ : *positive_;
  return exponents_for(text, range.low, range.high).meets({text.exponent, text.exponent}) &&
         (step_ == 1 || *text.value().small_magnitude() % step_ == 0);
}

bool Numbers::can_finish(const NumberText& text) const {
  if (text.part == Part::nothing) return !is_empty();
  const std::optional<Magnitudes>& range = text.negative ? negative_ : positive_;
  if (!range) return false;
  if (whole_ && text.part > Part::whole)
    return allows_point_zero_ && is_within_point_zero(text) && contains(text);
  if (text.part == Part::sign) return true;
  if (text.part >= Part::e)
    return can_finish_exponent(text, exponents_for(text, range->low, range->high));
  const std::int64_t digits = std::ssize(text.digits) + (text.part == Part::point ? 1 : 0);
  return digits <= most_digits_ && text.point >= -kMaxDigits && can_finish_digits(text, *range);
}

bool Numbers::can_finish_digits(const NumberText& text, const Magnitudes& range) const {
  const auto& [low, high] = range;
  if (text.digits.empty())
    return low.is_zero() ||
           (!whole_ && Interval{low.point, high.point}.meets({-kMaxDigits, text.point}));
  if (step_ > 1) {
    const auto start = text.value().small_magnitude();
    return start &&
           can_finish_multiple(*start, step_, *low.small_magnitude(), *high.small_magnitude());
  }
  const Interval points = points_for(text.digits, false, low, high);
  if (!whole_ && text.point == 1) return points.least <= points.most;  // an exponent may follow
  return points.meets({text.point, text.part == Part::whole ? most_digits_ : text.point});
}

}  // namespace needle::grammar
