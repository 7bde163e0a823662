#include "needle/grammar/schema/decimal.h"

#include <algorithm>

#include "needle/formats/bytes.h"
#include "needle/formats/text/ascii.h"

namespace needle::schema {
namespace {

std::int64_t read_exponent(std::string_view text) {
  constexpr std::int64_t kHuge = 1'000'000'000'000'000;
  std::int64_t value = 0;
  for (const char digit : text)
    if (digit >= '0') value = std::min(kHuge, value * 10 + (digit - '0'));
  return text.starts_with('-') ? -value : value;
}

// Both have the same number of digits, and `from` is at least as large.
void subtract(std::string& from, std::string_view amount) {
  int borrow = 0;
  for (std::size_t i = from.size(); i-- > 0;) {
    const int digit = from[i] - amount[i] - borrow;
    borrow = digit < 0 ? 1 : 0;
    from[i] = static_cast<char>('0' + digit + 10 * borrow);
  }
}

bool divides(const std::string& divisor, std::string_view dividend) {
  const std::string padded = '0' + divisor;
  std::string remainder(padded.size(), '0');
  for (const char digit : dividend) {
    remainder.erase(0, 1).push_back(digit);
    while (remainder >= padded) subtract(remainder, padded);
  }
  return remainder.find_first_not_of('0') == std::string::npos;
}

}  // namespace

Decimal Decimal::parse(std::string_view spelling) {
  Decimal value;
  value.negative = spelling.starts_with('-');
  if (value.negative) spelling.remove_prefix(1);
  if (const std::size_t e = spelling.find_first_of("eE"); e != std::string_view::npos) {
    value.point = read_exponent(spelling.substr(e + 1));
    spelling = spelling.substr(0, e);
  }
  value.point += std::ssize(spelling.substr(0, spelling.find('.')));
  for (const char digit : spelling) {
    if (digit == '0' && value.digits.empty())
      --value.point;
    else if (digit != '.')
      value.digits += digit;
  }
  value.digits.erase(value.digits.find_last_not_of('0') + 1);
  return value.is_zero() ? Decimal{} : value;
}

bool Decimal::is_multiple_of(const Decimal& divisor) const {
  if (is_zero()) return true;
  const std::int64_t zeros =
      (point - std::ssize(digits)) - (divisor.point - std::ssize(divisor.digits));
  if (zeros < 0) return false;
  // Trailing zeros add only factors of 2 and 5. The divisor has fewer than four of those for each
  // of its digits, so any more zeros cannot change the answer.
  const std::int64_t useful = std::min<std::int64_t>(zeros, 4 * std::ssize(divisor.digits));
  return divides(divisor.digits, digits + std::string(saturated_size(useful), '0'));
}

Decimal Decimal::next_whole() const {
  std::string whole = digits;
  whole.resize(saturated_size(std::max<std::int64_t>(point, 0)), '0');
  whole.insert(0, 1, '0');
  if (!negative) {
    const std::size_t last = whole.find_last_not_of('9');
    ++whole[last];
    std::fill(whole.begin() + static_cast<std::ptrdiff_t>(last) + 1, whole.end(), '0');
    return parse(whole);
  }
  if (is_whole()) subtract(whole, std::string(whole.size() - 1, '0') + '1');
  return -parse(whole);
}

std::optional<std::uint64_t> Decimal::small_magnitude() const {
  if (!is_whole() || point > 18) return std::nullopt;
  std::uint64_t value = 0;
  for (int i = 0; i < point; ++i)
    value = value * 10 + (i < std::ssize(digits) ? digits[i] - '0' : 0);
  return value;
}

double Decimal::to_double() const { return parse_double(canonical()); }

std::string Decimal::canonical() const {
  if (is_zero()) return "0";
  return (negative ? "-0." : "0.") + digits + 'e' + std::to_string(point);
}

std::strong_ordering Decimal::operator<=>(const Decimal& other) const {
  if (negative != other.negative) return other.negative <=> negative;
  const Decimal& left = negative ? other : *this;
  const Decimal& right = negative ? *this : other;
  if (left.is_zero() || right.is_zero()) return right.is_zero() <=> left.is_zero();
  if (left.point != right.point) return left.point <=> right.point;
  return left.digits <=> right.digits;
}

}  // namespace needle::schema
