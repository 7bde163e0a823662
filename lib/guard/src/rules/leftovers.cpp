// A time, a date, a recurrence or a change that no argument takes means that the call does
// something else than was asked: "at 9" would happen now, and "every day" once.
#include <algorithm>

#include "rules/amounts.h"
#include "rules/rules.h"

namespace needle::guard {
namespace {

class LeftoverCheck {
 public:
  explicit LeftoverCheck(const Trial& trial)
      : trial_(trial), request_(trial.request), words_(trial.words), is_dictated_(words_.size()) {
    for (std::size_t at = 1; at < words_.size(); ++at)
      is_dictated_[at] = request_.clause_at[at] == request_.clause_at[at - 1] &&
                         (is_dictated_[at - 1] || words_[at - 1].is(Sense::dictation));
  }

  Finding run() const {
    for (const TimeOfDay& time : request_.times)
      if (matters(time)) return trial_.left_over(time);
    if (!request_.is_english) return std::nullopt;
    for (const Span& recurrence : request_.recurrences)
      if (is_left(recurrence) && !words_[recurrence.first - 1].is(Sense::determiner) &&
          !has_value_for(Sense::repeat_key))
        return trial_.left_over(recurrence);
    for (const Date& date : request_.dates)
      if (matters(date)) return trial_.left_over(date);
    for (const Quantity& quantity : request_.quantities)
      if (matters(quantity)) return trial_.left_over(quantity);
    return std::nullopt;
  }

 private:
  bool is_left(Span span) const {
    return trial_.is_near(span.first) && !trial_.is_taken(span) && !words_[span.first].is_quoted &&
           !is_dictated_[span.first];
  }

  // An argument that may hold it in a form which these rules do not read: "next Monday", a cron
  // line.
  bool has_value_for(Sense key) const {
    return std::ranges::any_of(trial_.call.arguments, [&](const Argument& argument) {
      const bool is_read = argument.moment.day || argument.moment.minute ||
                           (!argument.given_at.empty() && key != Sense::repeat_key);
      return !argument.is_absent() && argument.key.has(key) && !is_read;
    });
  }

  bool has_time() const {
    return std::ranges::any_of(trial_.call.arguments, [&](const Argument& argument) {
      return argument.moment.minute || trial_.change_of(argument) != nullptr ||
             (!argument.is_absent() && argument.key.has(Sense::time_key));
    });
  }

  // "The 6 am alarm" and "my Friday list" say which one, and not when.
  bool only_describes(Span span) const {
    return words_[span.first - 1].is(Sense::determiner) && words_[span.end].has_content() &&
           words_[span.end].pause == Pause::none;
  }

  bool matters(const TimeOfDay& time) const {
    if (!request_.is_english)
      return words_[time.first + 1].joint == ':' && is_left(time) && !has_time();
    if (time.certainty == TimeOfDay::Certainty::possible || has_value_for(Sense::time_key))
      return false;
    if (time.is_delay && words_[time.first].is(Sense::delay) && is_taken_for_duration(time))
      return true;
    // Of "the 3 pm meeting, an hour before", the call has a time that was worked out.
    const bool is_worked_out = has_time() && (has_shift_ || has_zone_);
    return is_left(time) && !is_worked_out &&
           !(only_describes(time) && !trial_.call.name.has(Sense::undoes));
  }

  // "Water the garden in 10 minutes" is not for 10 minutes.
  bool is_taken_for_duration(const TimeOfDay& delay) const {
    const Call& call = trial_.call;
    if (call.is_about(Sense::timing) || call.is_about(Sense::records)) return false;
    return std::ranges::any_of(call.arguments, [&](const Argument& argument) {
      return argument.is_number() && !argument.key.has(Sense::timing) &&
             !argument.description.has(Sense::timing) && !argument.key.has(Sense::delay) &&
             argument.given_at.size() == 1 && delay.contains(argument.given_at[0].first);
    });
  }

  bool matters(const Date& date) const {
    if (!is_left(date) || has_value_for(Sense::date_key) || has_value_for(Sense::time_key) ||
        has_value_for(Sense::repeat_key) || only_describes(date))
      return false;
    // A time alone is for today or tomorrow. "Tonight" with no time is still not now.
    const bool is_today = date.days_ahead == 0;
    if (is_today && (has_time() || words_[date.first].value(Sense::part_of_day) != kNight))
      return false;
    const bool takes_date =
        std::ranges::any_of(trial_.call.arguments, [](const Argument& argument) {
          return argument.takes_date || argument.key.has(Sense::date_key);
        });
    if (date.days_ahead == 1 && has_time() && (!takes_date || date.readings.empty())) return false;
    if (std::ranges::any_of(trial_.call.arguments,
                            [](const Argument& each) { return each.moment.day.has_value(); }) &&
        has_shift_)
      return false;
    // "Milk for Saturday" is wanted now.
    return takes_date || has_time() || !words_[date.first - 1].is(Sense::purpose);
  }

  bool matters(const Quantity& quantity) const {
    if (!quantity.is_amount || !is_left(quantity)) return false;
    if (quantity.is_duration() && words_.precedes(Sense::lasting, quantity.first))
      return !has_time() && !has_value_for(Sense::date_key) &&
             !has_value_for(Sense::duration_key) &&
             std::ranges::none_of(trial_.call.arguments,
                                  [](const Argument& each) { return each.moment.day.has_value(); });
    return is_change(words_, quantity) && trial_.context.evidence.results.empty() && !has_time() &&
           (quantity.unit != nullptr || words_[quantity.end].pause != Pause::none);
  }

  const Trial& trial_;
  const Request& request_;
  const Words& words_;
  bool has_shift_ = words_.has(Sense::shift);
  bool has_zone_ = words_.has(Sense::time_zone);
  std::vector<bool> is_dictated_;  // by word: it is part of a message, however the call words that
};

}  // namespace

Finding check_leftovers(const Trial& trial) {
  if (!trial.call.acts() || trial.call.tool->extracts || trial.scope.clause == nullptr ||
      trial.scope.mood == Mood::declines)
    return std::nullopt;
  return LeftoverCheck(trial).run();
}

}  // namespace needle::guard
