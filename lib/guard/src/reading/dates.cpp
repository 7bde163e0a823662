// Dates: "tomorrow", "next Tuesday", "the 23rd", "March 7, 2027", "2027-03-07".
#include <algorithm>

#include "reading/text.h"

namespace needle::guard {
namespace {

namespace chrono = std::chrono;
using chrono::days;
using chrono::sys_days;

std::optional<int> year_at(const Word& word) {
  const bool is_year = word.text.size() == 4 &&
                       word.text.find_first_not_of("0123456789") == word.text.npos &&
                       word.text >= "1000" && word.text < "3000";
  return is_year ? std::optional(std::stoi(word.text)) : std::nullopt;
}

void add_if_real(Date& date, chrono::year_month month, int day) {
  if (const chrono::year_month_day whole = month / day; whole.ok())
    date.readings.emplace_back(whole);
}

class DateReader {
 public:
  DateReader(const Words& words, const std::optional<Now>& now) : words_(words), now_(now) {}

  std::optional<Date> read(std::size_t at) const {
    if (auto date = in_digits(at)) return date;
    if (auto date = day_of_month(at)) return date;
    if (auto date = day_of_week(at)) return date;
    if (const Tag* tag = words_[at].find(Sense::relative_day)) {
      Date date{{at, at + tag->length}, {}, false, tag->value - 2};
      if (now_) date.readings = {now_->day + days(*date.days_ahead)};
      // "Tonight at 1" is after midnight.
      if (now_ && date.days_ahead == 0 && words_[at].value(Sense::part_of_day) == kNight)
        date.readings.push_back(now_->day + days(1));
      return date;
    }
    if (const std::size_t length = words_[at].length(Sense::vague_time))
      return Date{{at, at + length}, {}, true};
    if (words_[at].is(Sense::month) && words_[at - 1].is(Sense::delay))
      return Date{{at, at + 1}, {}, true};
    return std::nullopt;
  }

 private:
  // 2027-03-07 is settled. 3/7/2027 and 3/7 may be in March or in July.
  std::optional<Date> in_digits(std::size_t at) const {
    const Word& second = words_[at + 1];
    if (!words_[at].is_numeral() || !second.is_numeral() ||
        (second.joint != '-' && second.joint != '/'))
      return std::nullopt;
    const bool has_third = words_[at + 2].is_numeral() && words_[at + 2].joint == second.joint;
    if (!has_third && (second.joint != '/' || !words_[at - 1].is(Sense::before_day) ||
                       words_[at + 2].is(Sense::unit)))
      return std::nullopt;
    Date date{{at, at + (has_third ? 3 : 2)}};
    const auto month = small_number_at(words_, at + 1);
    const auto day = small_number_at(words_, at + 2);
    if (const auto year = year_at(words_[at]); year && has_third && month && day)
      add_if_real(date, chrono::year(*year) / month->value, day->value);
    date.is_vague = date.readings.empty();
    return date;
  }

  // "March the 7th", "the 7th of March", "the 7th".
  std::optional<Date> day_of_month(std::size_t at) const {
    std::optional<int> month = words_[at].value(Sense::month);
    const std::size_t place = !month ? at : at + (words_[at + 1].is(Sense::before_day) ? 2 : 1);
    const std::optional<SmallNumber> day = small_number_at(words_, place);
    if (!day || day->value < 1 || day->value > 31) return std::nullopt;
    Date date{{at, day->end}};
    if (month && (words_[date.end].joint == ':' || words_[date.end].is(Sense::meridiem)))
      return std::nullopt;
    const std::size_t after = date.end + (words_[date.end].is(Sense::of) ? 1 : 0);
    std::optional<int> months_ahead;
    if (!month && words_[after].is(Sense::month) && words_[after].pause == Pause::none) {
      month = words_[after].value(Sense::month);
      date.end = after + 1;
    } else if (!month) {
      if (!day->is_ordinal) return std::nullopt;
      if (unit_of(words_[after + 1]) == unit_of(kMonth)) {
        months_ahead = words_[after].is(Sense::next) ? 1 : words_[after].is(Sense::last) ? -1 : 0;
        date.end = after + 2;
      } else if (!stands_alone(date)) {
        return std::nullopt;
      }
    }

    if (const std::optional<int> year = year_at(words_[date.end]); year && month) {
      add_if_real(date, chrono::year(*year) / *month, day->value);
      ++date.end;
    } else if (now_) {
      add_nearest(date, month, day->value, months_ahead);
    }
    return date;
  }

  // "On the first" is a date, and "on the first floor" and "the second one" are not.
  bool stands_alone(Span ordinal) const {
    const Word& after = words_[ordinal.end];
    const bool has_noun = after.pause == Pause::none && !after.is(Sense::command) &&
                          (after.has_content() || after.is(Sense::number) || after.is(Sense::of));
    return words_[ordinal.first - 1].is(Sense::before_day) && !has_noun;
  }

  // The next such day, which may be today, and then the one before.
  void add_nearest(Date& date, std::optional<int> month, int day,
                   std::optional<int> months_ahead) const {
    const chrono::year_month_day today(now_->day);
    const chrono::year_month this_month = today.year() / today.month();
    if (months_ahead) return add_if_real(date, this_month + chrono::months(*months_ahead), day);
    for (int step = -2; step <= 4; ++step)
      add_if_real(
          date,
          month ? (today.year() + chrono::years(step)) / *month : this_month + chrono::months(step),
          day);
    const auto next = std::ranges::lower_bound(date.readings, now_->day);
    if (next == date.readings.end()) return date.readings.clear();
    if (next == date.readings.begin())
      date.readings = {*next};
    else
      date.readings = {*next, *(next - 1)};
  }

  std::optional<Date> day_of_week(std::size_t at) const {
    // "Next week on Friday".
    std::optional<int> week = words_[at].value(Sense::relative_week);
    const std::size_t place = !week ? at : at + (words_[at + 2].is(Sense::before_day) ? 3 : 2);
    const std::optional<int> name = words_[place].value(Sense::weekday);
    if (!name) return std::nullopt;
    // In "Friday the 13th" the rest says more.
    const std::size_t rest = place + (words_[place + 1].is(Sense::before_day) ? 2 : 1);
    if (std::optional<Date> date = day_of_month(rest)) {
      date->first = at;
      return date;
    }
    Date date{{at, place + 1}};
    if (const std::size_t after = date.end + (words_[date.end].is(Sense::of) ? 1 : 0);
        !week && words_[after].is(Sense::relative_week)) {
      week = words_[after].value(Sense::relative_week);
      date.end = after + 2;
    }
    // "A week on Friday" and "the Friday after next" are left to the model.
    date.is_vague = unit_of(words_[at - 2]) == unit_of(kWeek) ||
                    words_[at - 1].is(Sense::ordinal) ||
                    (words_[date.end].is(Sense::shift) && words_[date.end + 1].is(Sense::next));
    if (now_ && !date.is_vague)
      date.readings = days_named(chrono::weekday(*name), words_[at - 1], week);
    return date;
  }

  std::vector<sys_days> days_named(chrono::weekday name, const Word& before,
                                   std::optional<int> week) const {
    const sys_days today = now_->day;
    const sys_days coming = today + (name - chrono::weekday(today));
    const sys_days monday = today - (chrono::weekday(today) - chrono::Monday);
    constexpr days kSeven(7);
    if (week) return {monday + kSeven * (*week - 1) + (name - chrono::Monday)};
    if (before.is(Sense::last)) return {coming - kSeven};
    if (coming == today && before.is(Sense::next)) return {coming + kSeven};
    if (coming == today) return {coming, coming + kSeven};
    // To some, "next Friday" on a Wednesday is the one in the next week.
    if (before.is(Sense::next))
      return coming < monday + kSeven ? std::vector{coming, coming + kSeven} : std::vector{coming};
    return {coming, coming - kSeven};
  }

  const Words& words_;
  const std::optional<Now>& now_;
};

}  // namespace

std::vector<Date> dates_in(const Words& words, const std::optional<Now>& now) {
  const DateReader reader(words, now);
  std::vector<Date> dates;
  for (std::size_t at = 0; at < words.size();) {
    std::optional<Date> date = reader.read(at);
    if (date && !now && date->readings.empty()) date->is_vague = true;
    at = date ? dates.emplace_back(std::move(*date)).end : at + 1;
  }
  return dates;
}

}  // namespace needle::guard
