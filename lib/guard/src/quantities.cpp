#include "quantities.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>
#include <utility>

#include "needle/formats/text/parse_double.h"

namespace needle::guard {
namespace {

constexpr std::string_view kSmallNumbers[] = {"zero",
                                              "one first once",
                                              "two second twice",
                                              "three third",
                                              "four fourth",
                                              "five fifth",
                                              "six sixth",
                                              "seven seventh",
                                              "eight eighth",
                                              "nine ninth",
                                              "ten tenth",
                                              "eleven eleventh",
                                              "twelve twelfth",
                                              "thirteen thirteenth",
                                              "fourteen fourteenth",
                                              "fifteen fifteenth",
                                              "sixteen sixteenth",
                                              "seventeen seventeenth",
                                              "eighteen eighteenth",
                                              "nineteen nineteenth"};
constexpr std::string_view kTens[] = {
    "twenty twentieth", "thirty thirtieth", "forty", "fifty", "sixty",
    "seventy",          "eighty",           "ninety"};
constexpr std::pair<std::string_view, double> kMultipliers[] = {
    {"dozen", 12}, {"hundred", 100}, {"thousand", 1e3}, {"million", 1e6}, {"billion", 1e9}};

// 0 to 19, or a multiple of ten up to 90.
std::optional<double> number_named(std::string_view word) {
  for (std::size_t i = 0; i < std::size(kSmallNumbers); ++i)
    if (is_one_of(word, kSmallNumbers[i])) return static_cast<double>(i);
  for (std::size_t i = 0; i < std::size(kTens); ++i)
    if (is_one_of(word, kTens[i])) return static_cast<double>(20 + 10 * i);
  return std::nullopt;
}

std::optional<double> multiplier_named(std::string_view word) {
  for (const auto& [name, value] : kMultipliers)
    if (word == name) return value;
  return std::nullopt;
}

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

class QuantityReader {
 public:
  explicit QuantityReader(const Words& words) : words_(words) {}

  std::vector<Quantity> read() {
    while (at_ < words_.size()) {
      next_ = {.first = at_};
      start_ = at_;
      if (words_[at_].is_numeral() ? read_numeral() : read_number_words())
        finish();
      else
        at_ = start_ + 1;
    }
    add_sums();
    return std::move(found_);
  }

 private:
  // Empty past the end of the clause.
  std::string_view peek(std::size_t ahead = 0) const {
    const std::size_t i = at_ + ahead;
    if (i >= words_.size() || (i > start_ && words_[i].starts_clause)) return {};
    return words_[i].text;
  }

  bool eat(std::string_view list) {
    const bool found = is_one_of(peek(), list);
    at_ += found ? 1 : 0;
    return found;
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
    const Word* after = peek().empty() ? nullptr : &words_[at_];
    const bool leads_code = after != nullptr && after->is_numeral() && after->joint != 0;
    next_.is_amount = !follows_code && !leads_code &&
                      !(after != nullptr && !after->is_spaced && eat("st nd rd th"));
    if (after != nullptr && after->is_numeral()) add_joined_reading(*after);
    if (after != nullptr && !after->is_spaced && after->text == "k") {
      if (next_.readings[0] < 100)
        scale(1000);
      else
        next_.readings.push_back(1000 * next_.readings[0]);  // or the K is for kelvin
      if (next_.readings[0] >= 1000 && next_.readings.size() > 1) next_.unit = unit_named("kelvin");
      ++at_;
    }
    for (; const auto factor = multiplier_named(peek()); ++at_) scale(*factor);
    return true;
  }

  void add_items(std::string_view numeral, char separator) {
    for (std::size_t start = 0, end = 0; start < numeral.size(); start = end + 1) {
      end = std::min(numeral.find(separator, start), numeral.size());
      if (const auto value = numeral_value(numeral.substr(start, end - start), '.'))
        found_.push_back({{*value}, nullptr, start_, start_ + 1, false});
    }
  }

  // 3/4, and the French 1 200.
  void add_joined_reading(const Word& after) {
    const std::optional<double> value = numeral_value(after.text, ',');
    if (!value) return;
    if (after.joint == '/' && *value != 0) next_.readings.push_back(next_.readings[0] / *value);
    if (after.is_spaced && after.text.substr(0, after.text.find(',')).size() == 3)
      found_.push_back({{next_.readings[0] * 1000 + *value}, nullptr, start_, start_ + 2, false});
  }

  // 0 to 99.
  std::optional<double> read_small_number() {
    std::optional<double> value = number_named(peek());
    if (!value) return std::nullopt;
    const auto is_ordinal = [this] {
      return peek().ends_with("th") || is_one_of(peek(), "first second third once twice");
    };
    if (const auto ones = number_named(peek(1));
        *value >= 20 && ones && *ones > 0 && *ones < 10 && peek(1) != "second") {
      *value += *ones;
      ++at_;
    }
    if (is_ordinal()) next_.is_amount = false;
    ++at_;
    return value;
  }

  bool read_number_words() {
    const bool has_article = eat("a an");
    if (const std::optional<double> vague = read_vague_number()) {
      next_.readings = {*vague};
      eat("of");
      eat("a an");
      return true;
    }
    if (has_article && !multiplier_named(peek())) {
      next_.readings = {1};
      return unit_named(peek()) != nullptr;
    }

    double total = 0;
    std::optional<double> group = multiplier_named(peek()) ? 1 : read_small_number();
    if (!group) return false;
    while (const std::optional<double> factor = multiplier_named(peek())) {
      ++at_;
      *group *= *factor;
      if (*factor >= 1000) total += std::exchange(*group, 0);
      if (number_named(peek(1)) && peek() == "and") ++at_;
      *group += read_small_number().value_or(0);
    }
    if (number_named(peek(1)) && eat("point"))
      for (double place = 0.1; number_named(peek()).value_or(10) < 10; place /= 10, ++at_)
        *group += place * number_named(peek()).value_or(0);
    next_.readings = {total + *group};
    // "Two twenty" is a time, or 220.
    if (const std::size_t end = at_; *group < 20 && number_named(peek()) >= 10) {
      found_.push_back(
          {{100 * *group + read_small_number().value_or(0)}, nullptr, start_, at_, false});
      at_ = end;
    }
    // "One" is as often a pronoun: "the big one".
    if (total + *group == 1 && unit_named(peek()) == nullptr) next_.is_amount = false;
    return true;
  }

  std::optional<double> read_vague_number() {
    if (eat("half")) return 0.5;
    if (eat("quarter")) return 0.25;
    if (eat("couple pair")) return 2;
    return std::nullopt;
  }

  void read_and_a_half() {
    if (peek() != "and" || peek(1) != "a" || peek(2) != "half") return;
    for (double& reading : next_.readings) reading += 0.5;
    at_ += 3;
  }

  void read_unit() {
    if (is_one_of(peek(), "per pour por") && is_one_of(peek(1), "cent ciento cento")) {
      next_.unit = unit_named("%");
      at_ += 2;
      return;
    }
    next_.unit = unit_named(peek());
    if (next_.unit == nullptr) return;
    ++at_;
    const Unit* scale = unit_named(peek());
    if (next_.unit->is_exact() || scale == nullptr || scale->dimension != Dimension::temperature)
      return;
    next_.unit = scale;
    ++at_;
  }

  void finish() {
    read_and_a_half();
    if (peek() == "quarters") scale(0.25);
    if (eat("quarters") && eat("of")) eat("a an");
    if (next_.unit == nullptr) read_unit();
    read_and_a_half();

    const auto before_is = [this](std::string_view list) {
      return next_.first > 0 && is_one_of(words_[next_.first - 1].text, list);
    };
    if (before_is("$ € £") && next_.unit == nullptr)
      next_.unit = unit_named(words_[--next_.first].text);
    if (before_is("- minus negative moins menos")) {
      // "10 minus 5" subtracts, so there the 5 stands for itself too.
      const bool subtracts = !found_.empty() && found_.back().end == next_.first - 1;
      const std::vector<double> unsigned_readings = next_.readings;
      scale(-1);
      if (subtracts) next_.readings.insert(next_.readings.begin(), unsigned_readings[0]);
      --next_.first;
    }
    next_.end = at_;
    found_.push_back(std::move(next_));
  }

  // A run of ever smaller units of one dimension is one amount.
  void add_sums() {
    const std::size_t count = found_.size();
    for (std::size_t i = 0; i < count; ++i) {
      Quantity sum = found_[i];
      if (sum.unit == nullptr || sum.unit->dimension == Dimension::temperature) continue;
      for (std::size_t k = i + 1; k < count; ++k) {
        const Quantity part = found_[k];
        const bool follows =
            part.first == sum.end ||
            (part.first == sum.end + 1 && is_one_of(words_[sum.end].text, "and et und y e"));
        // The unit of the minutes goes without saying in "1h30".
        const bool are_minutes = part.unit == nullptr && sum.unit == unit_named("hours");
        const Unit* unit = are_minutes ? unit_named("minutes") : part.unit;
        if (!follows || unit == nullptr || unit->dimension != sum.unit->dimension ||
            unit->size >= sum.unit->size)
          break;
        sum = {{convert(sum.readings[0], *sum.unit, *unit) + part.readings[0]},
               unit,
               sum.first,
               part.end};
        found_.push_back(sum);
      }
    }
  }

  const Words& words_;
  std::size_t start_ = 0;  // of the quantity that is being read
  std::size_t at_ = 0;
  Quantity next_;
  std::vector<Quantity> found_;
};

// Adds the time or times that start with the hour `text.quantities[index]`, if it can be one.
void add_times(Text& text, std::size_t index) {
  Quantity& hour = text.quantities[index];
  const double reading = hour.readings[0];
  if (const std::string& digits = text.words[hour.first].text;
      digits.size() <= 4 && reading >= 100 && reading < 2400 && std::fmod(reading, 100) < 60)
    text.times.push_back(static_cast<int>(reading) / 100 * 60 +
                         static_cast<int>(reading) % 100);  // 0630
  if (reading < 0 || reading > 24 || (hour.unit != nullptr && hour.unit != unit_named("h"))) return;
  if (text.words[hour.first].joint == ':') return;
  const auto word_is = [&](std::size_t i, std::string_view list) {
    return i < text.words.size() && is_one_of(text.words[i].text, list);
  };

  int minute = static_cast<int>(std::lround(100 * std::fmod(reading, 1)));  // 7.30
  std::size_t end = hour.end;
  if (word_is(end, "oh")) ++end;
  if (index + 1 < text.quantities.size()) {
    const Quantity& after = text.quantities[index + 1];
    if (after.first == end && !text.words[end].starts_clause && after.readings[0] >= 0 &&
        after.readings[0] < 60) {
      minute = static_cast<int>(after.readings[0]);
      end = after.end;
    }
  }
  std::vector<int> minutes{minute};
  if (index > 0 && text.quantities[index - 1].end + 1 == hour.first) {
    // "Quarter past 7", and "ten to 7", which may also be a range.
    const double before = text.quantities[index - 1].readings[0];
    const bool is_past = word_is(hour.first - 1, "past after");
    if (before > 0 && before < 60 && (is_past || word_is(hour.first - 1, "to before"))) {
      const int offset = static_cast<int>(before < 1 ? before * 60 : before);
      if (is_past) minutes.clear();
      minutes.push_back(is_past ? offset : -offset);
    }
  }

  const bool is_dotted = word_is(end + 1, "m");
  const bool is_am = word_is(end, "am") || (is_dotted && word_is(end, "a"));
  const bool is_pm = word_is(end, "pm") || (is_dotted && word_is(end, "p"));
  const int whole = static_cast<int>(reading);
  std::vector<int> hours;
  if (whole > 12 || whole == 0) {
    hours = {whole};
  } else {
    if (!is_pm) hours.push_back(whole % 12);
    if (!is_am) hours.push_back(whole % 12 + 12);
  }
  constexpr int kDay = 24 * 60;
  for (const int each : hours)
    for (const int offset : minutes) text.times.push_back((60 * each + offset + kDay) % kDay);
  if (is_am || is_pm) hour.readings.push_back(hours[0]);
  if (is_am || is_pm || word_is(end, "oclock uhr")) hour.is_amount = false;
}

}  // namespace

Text::Text(std::string_view text)
    : words(words_of(text)), quantities(QuantityReader(words).read()) {
  for (std::size_t i = 0; i < quantities.size(); ++i) add_times(*this, i);
  for (const Word& word : words) {
    if (is_one_of(word.text, "noon midday midi mittag mediodía")) times.push_back(12 * 60);
    if (is_one_of(word.text, "midnight minuit mitternacht medianoche")) times.push_back(0);
  }
}

}  // namespace needle::guard
