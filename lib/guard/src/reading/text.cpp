#include "reading/text.h"

#include <algorithm>
#include <cmath>

namespace needle::guard {
namespace {

// "In half an hour" is a time, and "in 3 days" and "a week ago" are dates.
void add_distance_from_now(Text& text, Quantity& quantity, const std::optional<Now>& now) {
  const Words& words = text.words;
  const bool is_past = words[quantity.end].is(Sense::ago);
  const bool has_preposition = words[quantity.first - 1].is(Sense::delay);
  // "In 5 minute steps" is no delay.
  if (!is_past && !has_preposition && !words[quantity.end].is(Sense::from_now)) return;
  const Span span{
      quantity.first - (has_preposition ? 1 : 0),
      quantity.end + words[quantity.end].length(is_past ? Sense::ago : Sense::from_now)};
  const double minutes = std::round(quantity.seconds() / (is_past ? -60 : 60));
  if (is_past) quantity.is_amount = false;

  constexpr double kFarthest = 100.0 * 366 * kMinutesInDay;
  const bool is_in_days = quantity.unit->size >= unit_of(kDay)->size;
  Date date{span, {}, quantity.unit->size > unit_of(kWeek)->size || std::abs(minutes) > kFarthest};
  TimeOfDay time{span, {}, TimeOfDay::Certainty::certain, true};
  if (now && !date.is_vague && (is_in_days || now->minute)) {
    const double then = now->minute.value_or(0) + minutes;
    const double whole_days = std::floor(then / kMinutesInDay);
    date.readings = {now->day + std::chrono::days(static_cast<int>(whole_days))};
    time.readings = {static_cast<int>(then - whole_days * kMinutesInDay)};
  }
  date.is_vague = date.readings.empty();
  text.dates.push_back(std::move(date));
  if (!is_in_days) text.times.push_back(std::move(time));
}

std::vector<Span> recurrences_in(const Words& words) {
  std::vector<Span> found;
  for (std::size_t i = 0; i < words.size(); ++i) {
    // "100 a month", and not "in a month".
    const bool is_rate = words[i].is(Sense::article) && words[i + 1].value(Sense::unit) >= kDay &&
                         words[i + 1].value(Sense::unit) <= kYear &&
                         (words[i - 1].is_numeral() || words[i - 1].is(Sense::unit) ||
                          words[i - 1].is(Sense::multiplier));
    if (const std::size_t length = is_rate ? 2 : words[i].length(Sense::recurrence)) {
      found.push_back({i, i + length});
    } else if (words[i].is(Sense::each)) {
      const std::optional<SmallNumber> count = small_number_at(words, i + 1);
      const std::size_t last = count && words[count->end].is(Sense::unit) ? count->end : i + 1;
      const Unit* unit = unit_of(words[last]);
      if (words[last].is(Sense::weekday) || words[last].is(Sense::part_of_day) ||
          (unit != nullptr && unit->dimension == Dimension::time))
        found.push_back({i, last + 1});
    }
  }
  return found;
}

}  // namespace

Text::Text(std::string_view text, const std::optional<Now>& now)
    : words(text),
      quantities(quantities_in(words)),
      times(times_in(words)),
      dates(dates_in(words, now)),
      recurrences(recurrences_in(words)) {
  std::erase_if(dates, [this](const Date& date) { return words[date.first - 1].is(Sense::each); });
  std::vector<bool> is_in_date(words.size()), is_in_time(words.size());
  for (const Date& date : dates)
    std::fill_n(is_in_date.begin() + std::ptrdiff_t(date.first), date.end - date.first, true);
  std::erase_if(times, [&](const TimeOfDay& time) { return is_in_date[time.first]; });
  for (const TimeOfDay& time : times)
    if (time.certainty == TimeOfDay::Certainty::certain)
      std::fill_n(is_in_time.begin() + std::ptrdiff_t(time.first), time.end - time.first, true);

  for (Quantity& quantity : quantities) {
    if (is_in_date[quantity.first] || is_in_time[quantity.first] || is_in_time[quantity.end - 1])
      quantity.is_amount = false;
    else if (quantity.is_duration())
      add_distance_from_now(*this, quantity, now);
  }
}

}  // namespace needle::guard
