#include "reading/quantities.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "needle/formats/text/ascii.h"

namespace needle::guard {
namespace {

// The numeral's value if `point` is its decimal point, and the other mark groups its thousands.
std::optional<double> numeral_value(std::string_view numeral, char point) {
  const char mark = point == '.' ? ',' : '.';
  const std::string_view whole = numeral.substr(0, numeral.find(point));
  const std::string_view fraction = numeral.substr(std::min(whole.size() + 1, numeral.size()));
  if (fraction.find_first_of(".,") != fraction.npos) return std::nullopt;
  const std::size_t last_mark = whole.rfind(mark);
  if (last_mark != whole.npos && (whole.size() - last_mark != 4 || whole.starts_with('0')))
    return std::nullopt;

  std::string plain(whole);
  std::erase(plain, mark);
  plain.append(".").append(fraction);
  const double value = parse_double(plain);
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<double> factor_of(const Word& word) {
  if (word.is(Sense::dozen)) return 12;
  const std::optional<int> power = word.value(Sense::multiplier);
  return power ? std::optional(std::pow(10.0, *power)) : std::nullopt;
}

class QuantityReader {
 public:
  explicit QuantityReader(const Words& words) : words_(words) {}

  std::vector<Quantity> read() {
    while (at_ < words_.size()) {
      next_ = {{at_, at_}};
      start_ = at_;
      if (words_[at_].is_numeral() ? read_numeral() : read_number_words())
        finish();
      else
        at_ = start_ + 1;
    }
    return std::move(found_);
  }

 private:
  // An empty word past a pause.
  const Word& peek(std::size_t ahead = 0) const {
    const std::size_t i = at_ + ahead;
    return words_[i > start_ && words_[i].pause != Pause::none ? words_.size() : i];
  }

  bool eat(Sense sense) {
    const std::size_t length = peek().length(sense);
    at_ += length;
    return length > 0;
  }

  std::optional<SmallNumber> peek_number(std::size_t ahead = 0) const {
    if (peek(ahead).text.empty() || peek(ahead).is_numeral()) return std::nullopt;
    return small_number_at(words_, at_ + ahead);
  }

  void scale(double factor) {
    for (double& reading : next_.readings) reading *= factor;
  }

  bool read_numeral() {
    const Word& word = words_[at_++];
    for (const char point : {'.', ','})
      if (const auto value = numeral_value(word.text, point))
        if (next_.readings.empty() || next_.readings[0] != *value) next_.readings.push_back(*value);
    // A decimal fraction of three digits does not end in 0, so 1,000 is never 1.
    if (next_.readings.size() == 2 && next_.readings[0] > next_.readings[1] &&
        word.text.ends_with('0'))
      next_.readings.pop_back();
    // 3,4,5 may be a list, and so is [200,300]. 24.12.2027 is a date.
    const bool has_comma = word.text.find(',') != word.text.npos;
    const bool is_list = has_comma && word.follows_bracket;
    if (is_list || !numeral_value(word.text, '.')) add_items(word.text, has_comma ? ',' : '.');
    if (is_list || next_.readings.empty()) return false;

    const bool follows_code = !word.is_spaced && start_ > 0 &&
                              (word.joint != 0 || std::islower(words_[start_ - 1].text[0] & 0xFF));
    const Word& after = peek();
    const bool leads_code = after.is_numeral() && after.joint != 0;
    next_.is_amount =
        !follows_code && !leads_code && !(!after.is_spaced && eat(Sense::ordinal_suffix));
    if (after.is_numeral()) add_joined_reading(after);
    if (!after.is_spaced && eat(Sense::thousands_suffix)) {
      if (next_.readings[0] < 100)
        scale(1000);
      else
        next_.readings.push_back(1000 * next_.readings[0]);  // or the K is for kelvin
      if (next_.readings[0] >= 1000 && next_.readings.size() > 1) next_.unit = unit_of(kKelvin);
    }
    for (; const auto factor = factor_of(peek()); ++at_) scale(*factor);
    return true;
  }

  void add_items(std::string_view numeral, char separator) {
    for (std::size_t start = 0, end = 0; start < numeral.size(); start = end + 1) {
      end = std::min(numeral.find(separator, start), numeral.size());
      if (const auto value = numeral_value(numeral.substr(start, end - start), '.'))
        found_.push_back({{start_, start_ + 1}, {*value}, nullptr, false});
    }
  }

  // 3/4, and the French 1 200.
  void add_joined_reading(const Word& after) {
    const std::optional<double> value = numeral_value(after.text, ',');
    if (!value) return;
    if (after.joint == '/' && *value != 0) {
      const double share = next_.readings[0] / *value;
      // "1/2 an hour" can only be a fraction.
      const std::size_t unit = peek(1).is(Sense::article) ? 2 : 1;
      if (share < 1 && unit_of(peek(unit)) != nullptr && words_[start_].joint == 0) {
        next_ = {{start_, start_}, {share}};
        at_ += unit;
      } else {
        next_.readings.push_back(share);
      }
    }
    if (after.is_spaced && after.text.substr(0, after.text.find(',')).size() == 3)
      found_.push_back({{start_, start_ + 2}, {next_.readings[0] * 1000 + *value}, nullptr, false});
  }

  std::optional<double> read_small_number() {
    const std::optional<SmallNumber> number = peek_number();
    if (!number) return std::nullopt;
    if (number->is_ordinal) next_.is_amount = false;
    at_ = number->end;
    return number->value;
  }

  bool read_number_words() {
    if (const std::optional<int> times = peek().value(Sense::times)) {
      next_ = {{start_, start_}, {static_cast<double>(*times)}, nullptr, false};
      return eat(Sense::times);
    }
    const bool has_article = eat(Sense::article);
    if (peek().is(Sense::fraction) || peek().is(Sense::pair)) {
      next_.readings = {peek().is(Sense::pair) ? 2 : 1.0 / *peek().value(Sense::fraction)};
      ++at_;
      eat(Sense::of);
      eat(Sense::article);
      if (eat(Sense::dozen)) scale(12);
      return true;
    }
    if (has_article && !factor_of(peek())) {
      next_.readings = {1};
      // "A second timer" is another one, and "a percentage" is no amount.
      return unit_of(peek()) != nullptr && unit_of(peek()) != unit_of(kPercent) &&
             !(peek().is(Sense::ordinal) && peek(1).has_content());
    }
    return read_cardinal();
  }

  bool read_cardinal() {
    double total = 0;
    std::optional<double> group = factor_of(peek()) ? 1 : read_small_number();
    if (!group) return false;
    while (const std::optional<double> factor = factor_of(peek())) {
      ++at_;
      *group *= *factor;
      if (*factor >= 1000) total += std::exchange(*group, 0);
      if (peek_number(1)) eat(Sense::coordinator);
      *group += read_small_number().value_or(0);
    }
    if (peek(1).is(Sense::number) && eat(Sense::point))
      for (double place = 10; peek().value(Sense::number).value_or(10) < 10; place *= 10, ++at_)
        *group += *peek().value(Sense::number) / place;
    next_.readings = {total + *group};
    // "One" is as often a pronoun: "the big one".
    const bool is_counted = unit_of(peek()) != nullptr || peek().is(Sense::coordinator) ||
                            words_[start_ - 1].is(Sense::preposition);
    if (total + *group == 1 && !is_counted && !peek_number()) next_.is_amount = false;
    if (total == 0 && *group < 21 && next_.is_amount) read_spoken_hundreds();
    return true;
  }

  // "Three fifty" is 350, or a price of 3.50. "Two twenty minute timers" has two numbers.
  void read_spoken_hundreds() {
    const std::optional<SmallNumber> rest = peek_number();
    if (!rest || rest->value < 10 || rest->is_ordinal) return;
    const Word& after = words_[rest->end];
    if (unit_of(after) != nullptr && !after.text.ends_with('s') &&
        unit_of(after)->dimension == Dimension::time)
      return;
    const double first = next_.readings[0];
    next_.parts = {{{start_, at_}, {first}}, {{at_, rest->end}, {1.0 * rest->value}}};
    next_.readings = {100 * first + rest->value, first + rest->value / 100.0};
    at_ = rest->end;
  }

  // "And a half", "and a quarter".
  void read_added_fraction() {
    if (!peek().is(Sense::coordinator) || !peek(1).is(Sense::article) ||
        !peek(2).is(Sense::fraction))
      return;
    for (double& reading : next_.readings) reading += 1.0 / *peek(2).value(Sense::fraction);
    at_ += 3;
  }

  void read_unit() {
    // In "5 more minutes" the unit is still the number's.
    if (peek().is(Sense::comparative) && unit_of(peek(1)) != nullptr) ++at_;
    next_.unit = unit_of(peek());
    if (!eat(Sense::unit)) return;
    const Unit* scale = unit_of(peek());
    if (next_.unit->is_exact() || scale == nullptr || scale->dimension != Dimension::temperature)
      return;
    next_.unit = scale;
    ++at_;
  }

  void finish() {
    read_added_fraction();
    if (eat(Sense::quarters)) {
      scale(0.25);
      if (eat(Sense::of)) eat(Sense::article);
    }
    if (next_.unit == nullptr) read_unit();
    read_added_fraction();

    if (words_[next_.first - 1].is(Sense::currency_sign) && next_.unit == nullptr)
      next_.unit = unit_of(words_[--next_.first]);
    if (words_[next_.first - 1].is(Sense::minus)) {
      // "10 minus 5" subtracts, so there the 5 stands for itself too.
      const bool subtracts = !found_.empty() && found_.back().end == next_.first - 1;
      const double unsigned_reading = next_.readings[0];
      scale(-1);
      if (subtracts) next_.readings.insert(next_.readings.begin(), unsigned_reading);
      --next_.first;
    }
    next_.end = at_;
    if (found_.empty() || !add_to(found_.back())) found_.push_back(std::move(next_));
  }

  // A run of ever smaller units of one dimension is one amount.
  bool add_to(Quantity& sum) const {
    if (sum.unit == nullptr || sum.unit->dimension == Dimension::temperature) return false;
    const bool is_next = next_.first == sum.end;
    const bool is_joined = next_.first == sum.end + 1 && words_[sum.end].is(Sense::coordinator);
    // The unit of the minutes goes without saying in "1h30".
    const bool are_minutes = next_.unit == nullptr && sum.unit == unit_of(kHour) &&
                             words_[next_.first].pause == Pause::none;
    const Unit* unit = are_minutes ? unit_of(kMinute) : next_.unit;
    if ((!is_next && !is_joined) || unit == nullptr || unit->dimension != sum.unit->dimension ||
        unit->size >= sum.unit->size)
      return false;
    if (sum.parts.empty()) sum.parts = {sum};
    sum.parts.push_back(next_);
    sum.readings = {convert(sum.readings[0], *sum.unit, *unit) + next_.readings[0]};
    sum.unit = unit;
    sum.end = next_.end;
    return true;
  }

  const Words& words_;
  std::size_t start_ = 0;  // of the quantity that is being read
  std::size_t at_ = 0;
  Quantity next_;
  std::vector<Quantity> found_;
};

}  // namespace

std::span<const Unit> all_units() {
  using enum Dimension;
  // A cup is between the 237 and the 250 ml of different countries.
  // clang-format off
  static constexpr Unit kUnits[kPercent + 1] = {
      {time, 1e-3}, {time, 1}, {time, 60}, {time, 3600}, {time, 86400}, {time, 604800},
      {time, 2629800}, {time, 31557600},
      {length, 1e-3}, {length, 1e-2}, {length, 1}, {length, 1e3}, {length, 0.0254},
      {length, 0.3048}, {length, 0.9144}, {length, 1609.344},
      {mass, 1e-3}, {mass, 1}, {mass, 1e3}, {mass, 453.592}, {mass, 6350.29},
      {volume, 1}, {volume, 10}, {volume, 1e3}, {volume, 243}, {volume, 473.176}, {volume, 3785.41},
      {temperature, 0}, {temperature, 1}, {temperature, 5.0 / 9, 32}, {temperature, 1, 273.15},
      {speed, 1}, {speed, 1.609344},
      {data, 1}, {data, 1024}, {data, 0x1p20}, {data, 0x1p30},
      {money, 1}, {money, 0.01}, {share, 1}};
  // clang-format on
  return kUnits;
}

const Unit* unit_of(const Word& word) {
  const std::optional<int> name = word.value(Sense::unit);
  return name ? unit_of(static_cast<UnitName>(*name)) : nullptr;
}

std::vector<Quantity> quantities_in(const Words& words) { return QuantityReader(words).read(); }

std::optional<SmallNumber> small_number_at(const Words& words, std::size_t at) {
  const Word& word = words[at];
  const Word& after = words[at + 1];
  if (word.is_numeral()) {
    if (word.text.size() > 2) return std::nullopt;
    const bool has_suffix = !after.is_spaced && after.is(Sense::ordinal_suffix);
    return SmallNumber{std::stoi(word.text), at + (has_suffix ? 2 : 1), has_suffix};
  }
  if (const auto value = word.value(Sense::number)) return SmallNumber{*value, at + 1, false};
  if (const auto value = word.value(Sense::ordinal)) return SmallNumber{*value, at + 1, true};
  if (const auto tens = word.value(Sense::ordinal_tens))
    return SmallNumber{10 * *tens, at + 1, true};
  const std::optional<int> tens = word.value(Sense::tens);
  if (!tens) return std::nullopt;
  // "A thirty second timer" has a unit, and "the twenty-second of May" none.
  const bool is_unit = after.is(Sense::unit) && after.joint == 0 && !words[at + 2].is(Sense::of) &&
                       (*tens > 2 || words[at + 2].has_content());
  // "Forty, uh, five".
  if (const auto late = words[at + 2].value(Sense::number);
      after.is(Sense::hesitation) && late > 0 && late < 10)
    return SmallNumber{10 * *tens + *late, at + 3, false};
  const int ones = after.value(Sense::number).value_or(after.value(Sense::ordinal).value_or(0));
  if (after.pause != Pause::none || ones == 0 || ones > 9 || is_unit ||
      (after.is(Sense::unit) && *tens > 2))
    return SmallNumber{10 * *tens, at + 1, false};
  return SmallNumber{10 * *tens + ones, at + 2, after.is(Sense::ordinal)};
}

}  // namespace needle::guard
