// Times of day: "19:30", "7pm", "six oh five", "a quarter to eight in the evening".
#include <algorithm>

#include "reading/text.h"

namespace needle::guard {
namespace {

using Certainty = TimeOfDay::Certainty;

class TimeReader {
 public:
  TimeReader(const Words& words, std::size_t first) : words_(words), first_(first), at_(first) {}

  std::optional<TimeOfDay> read() {
    const std::optional<int> offset = read_offset();
    if (!offset) at_ = first_;
    if (!read_hour()) return offset ? without_offset() : std::nullopt;
    if (!offset && !has_minutes_) read_minutes();
    const std::optional<int> meridiem = read_suffixes();
    if (certainty_ != Certainty::certain && !weigh_context()) return std::nullopt;

    TimeOfDay time{{first_, at_}, {}, certainty_};
    for (const int hour : hours(meridiem))
      time.readings.push_back((60 * hour + offset.value_or(minute_) + kMinutesInDay) %
                              kMinutesInDay);
    return time;
  }

 private:
  const Word& here() const {
    return words_[at_ > first_ && words_[at_].pause != Pause::none ? words_.size() : at_];
  }

  bool eat(Sense sense) {
    const std::size_t length = here().length(sense);
    at_ += length;
    return length > 0;
  }

  std::optional<int> read_number(int least, int most) {
    const std::optional<SmallNumber> number =
        here().text.empty() ? std::nullopt : small_number_at(words_, at_);
    if (!number || number->is_ordinal || number->value < least || number->value > most)
      return std::nullopt;
    at_ = number->end;
    return number->value;
  }

  std::optional<TimeOfDay> without_offset() const {
    TimeReader again(words_, first_);
    again.may_have_offset_ = false;
    return again.read();
  }

  // "Half past", "ten to", "20 minutes before". In Britain "at half seven" is 7:30.
  std::optional<int> read_offset() {
    if (!may_have_offset_) return std::nullopt;
    const std::optional<int> fraction = here().value(Sense::fraction);
    const bool is_numeral = here().is_numeral();
    const std::optional<int> minutes = eat(Sense::fraction) ? 60 / *fraction : read_number(1, 59);
    if (!minutes) return std::nullopt;
    const bool has_unit = unit_of(here()) == unit_of(kMinute) && eat(Sense::unit);
    if (eat(Sense::past)) {
      certainty_ = Certainty::certain;
      return minutes;
    }
    if (fraction == 2 && words_[first_ - 1].is(Sense::preposition)) return minutes;
    // "From 10 to 11" is a range, and "add 5 minutes to 10" a sum.
    const bool is_usual = fraction == 4 || (!is_numeral && *minutes % 5 == 0 && *minutes < 30);
    if ((!is_usual && !has_unit) || !eat(Sense::to_the_hour)) return std::nullopt;
    if (fraction) certainty_ = Certainty::certain;
    return -*minutes;
  }

  bool read_hour() {
    const Word& word = here();
    if (const std::optional<int> hour = word.value(Sense::named_hour)) {
      hour_ = *hour;
      is_of_24_ = has_minutes_ = true;
      certainty_ = Certainty::certain;
      return eat(Sense::named_hour);
    }
    if (word.joint == ':' || (!word.is_spaced && word.joint == 0)) return false;
    is_of_24_ =
        word.text.starts_with('0') || (word.is(Sense::oh) && words_[at_ + 1].is(Sense::number));
    if (is_of_24_ && !word.is_numeral()) ++at_;
    if (const std::optional<int> hour = read_number(0, 24)) {
      hour_ = *hour;
      return true;
    }
    // 730, 0630 and 7.30.
    std::string digits = word.text;
    if (digits.size() > 3 && digits[digits.size() - 3] == '.') digits.erase(digits.size() - 3, 1);
    if (digits.size() < 3 || digits.size() > 4 ||
        digits.find_first_not_of("0123456789") != digits.npos)
      return false;
    hour_ = std::stoi(digits) / 100;
    minute_ = std::stoi(digits) % 100;
    has_minutes_ = true;
    ++at_;
    return hour_ < 24 && minute_ < 60;
  }

  void read_minutes() {
    const std::size_t start = at_;
    if (here().joint == ':' && here().text.size() == 2) {
      minute_ = read_number(0, 59).value_or(0);
      if (at_ > start) certainty_ = Certainty::certain;
      if (here().joint == ':') read_number(0, 59);
      return;
    }
    // "19h30", and "nineteen hundred hours".
    const bool has_hundred = here().value(Sense::multiplier) == 2;
    if (has_hundred || (here().text.size() == 1 && unit_of(here()) == unit_of(kHour))) {
      ++at_;
      if (words_[at_ + 1].is(Sense::tens)) eat(Sense::coordinator);
    }
    const std::size_t before_minutes = at_;
    const bool has_zero = eat(Sense::oh) || here().text.starts_with('0');
    const std::optional<int> minute = here().joint != 0 && here().is_numeral()
                                          ? std::nullopt
                                          : read_number(has_zero ? 0 : 10, has_zero ? 9 : 59);
    minute_ = minute.value_or(0);
    if (!minute) at_ = before_minutes;
    if (has_hundred && unit_of(here()) == unit_of(kHour)) {
      is_of_24_ = true;
      ++at_;
    }
  }

  std::optional<int> read_suffixes() {
    const std::size_t start = at_;
    while (eat(Sense::oclock)) {
    }
    std::optional<int> meridiem = here().value(Sense::meridiem);
    eat(Sense::meridiem);
    if (hour_ == 12 && here().is(Sense::named_hour)) {
      meridiem = *here().value(Sense::named_hour) / 12;
      ++at_;
    }
    if (at_ > start) certainty_ = Certainty::certain;
    return meridiem;
  }

  // A bare number is no time if it counts something: "at 40%", "at 221 Baker Street".
  bool weigh_context() {
    const Word& before = words_[first_ - 1];
    if (here().is(Sense::unit) || here().is(Sense::point) || here().is(Sense::multiplier) ||
        before.is(Sense::currency_sign) || before.is(Sense::minus))
      return false;
    const bool has_noun = here().has_content() && !here().is(Sense::command) &&
                          !here().is(Sense::relative_day) && !here().is(Sense::weekday) &&
                          !here().is(Sense::next) && !here().is(Sense::repair);
    if (!has_noun && (before.is(Sense::at) || part_of_day_after())) certainty_ = Certainty::likely;
    return certainty_ == Certainty::likely || hour_ != 1 || at_ > first_ + 1 ||
           words_[first_].is_numeral() || before.is(Sense::preposition);
  }

  // "Six thirty next Friday morning". It may not belong to another time.
  std::optional<int> part_of_day_after() const {
    constexpr std::size_t kReach = 4;
    for (std::size_t i = at_; i < at_ + kReach; ++i) {
      if (words_[i].is(Sense::part_of_day)) return words_[i].value(Sense::part_of_day);
      if (words_[i].pause == Pause::sentence || words_[i].is(Sense::coordinator)) break;
    }
    return std::nullopt;
  }

  // "Tomorrow evening at six", and not "good morning".
  std::optional<int> part_of_day_before() const {
    constexpr std::size_t kReach = 6;
    for (std::size_t i = first_ - 1; i < first_ && i + kReach >= first_; --i) {
      if (words_[i].is(Sense::coordinator) || words_[i].is(Sense::number) || words_[i].is_numeral())
        break;
      if (words_[i].is(Sense::part_of_day) && !words_.covers(Sense::lead_in, i))
        return words_[i].value(Sense::part_of_day);
    }
    return std::nullopt;
  }

  std::vector<int> hours(std::optional<int> meridiem) const {
    const int early = hour_ % 12;
    if (hour_ > 12 || hour_ == 0) return {hour_ % 24};
    if (meridiem) return {early + 12 * *meridiem};
    if (is_of_24_) return {hour_};
    const std::optional<int> part =
        part_of_day_after() ? part_of_day_after() : part_of_day_before();
    if (!part) return {hour_, (hour_ + 12) % 24};
    const bool is_early = part == kMorning || (part == kNight && early < 5);
    return {is_early ? early : early + 12};
  }

  const Words& words_;
  std::size_t first_;
  std::size_t at_;
  bool may_have_offset_ = true;
  int hour_ = 0;
  int minute_ = 0;
  bool has_minutes_ = false;
  bool is_of_24_ = false;  // as 07:30 is
  Certainty certainty_ = Certainty::possible;
};

}  // namespace

std::vector<TimeOfDay> times_in(const Words& words) {
  std::vector<TimeOfDay> times;
  for (std::size_t at = 0; at < words.size();) {
    if (std::optional<TimeOfDay> time = TimeReader(words, at).read()) {
      at = times.emplace_back(std::move(*time)).end;
    } else {
      const std::optional<SmallNumber> number = small_number_at(words, at);
      at = number ? number->end : at + 1;
    }
  }
  return times;
}

}  // namespace needle::guard
