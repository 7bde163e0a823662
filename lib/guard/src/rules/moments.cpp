// A time or a date is the one that the request gives. The model cannot count days, so this does.
#include <algorithm>
#include <cmath>

#include "rules/rules.h"

namespace needle::guard {
namespace {

using Certainty = TimeOfDay::Certainty;
using std::chrono::days;
using std::chrono::sys_days;

bool has_reading(const auto& mention, const auto& value) {
  return std::ranges::count(mention.readings, value) != 0;
}

// Settles the time and then the date of each argument, which may hold either or both.
class MomentCheck {
 public:
  explicit MomentCheck(Trial& trial)
      : trial_(trial), request_(trial.request), now_(trial.context.evidence.now) {}

  Finding run() {
    std::vector<std::pair<const Argument*, Moment>> settled;
    for (const Argument& argument : trial_.call.arguments) {
      const bool is_open =
          argument.is_absent() && argument.holder->is_object() && argument.options.empty();
      if (argument.moment.day || argument.moment.minute ||
          (is_open && argument.takes_time != argument.takes_date))
        settled.emplace_back(&argument, argument.moment);
    }
    sources_.resize(settled.size());
    for (std::size_t i = 0; i < settled.size(); ++i)
      if (Finding objection = settle_time(*settled[i].first, settled[i].second, sources_[i]))
        return objection;
    for (std::size_t i = 0; i < settled.size(); ++i)
      settle_seconds(*settled[i].first, settled[i].second, sources_[i]);
    for (const auto& [argument, moment] : settled)
      if (!minute_) minute_ = moment.minute;
    for (std::size_t i = 0; i < settled.size(); ++i)
      if (Finding objection = settle_date(*settled[i].first, settled[i].second, sources_[i]))
        return objection;
    for (std::size_t i = 0; i < settled.size(); ++i)
      if (!record(*settled[i].first, settled[i].second, sources_[i]))
        return trial_.missing(*settled[i].first);
    return std::nullopt;
  }

 private:
  using Source = std::optional<Span>;  // the words that a new value is from

  bool record(const Argument& argument, Moment moment, const Source& source) {
    if (moment.text() == argument.moment.text()) return true;
    if (!moment.day && !moment.minute) {
      trial_.drop(argument);
      return true;
    }
    if (!argument.allows(moment.text())) moment.ending = ":00";
    if (!trial_.correct(argument, moment.text(), source.value_or(Span()))) return false;
    if (!source)
      trial_.changes.back().why =
          minute_ ? "the request gives no day, and this is the next with that time"
                  : "the request gives no day, and this is today";
    return true;
  }

  // Those in the call's part of the request that no argument has. One inside a text, as in "about
  // the 3 pm meeting", counts only if there is no other.
  template <typename Mention>
  std::vector<const Mention*> free_among(const std::vector<Mention>& mentions, bool may_be_carried,
                                         auto counts) const {
    std::vector<const Mention*> free, carried;
    for (const Mention& mention : mentions) {
      if (!trial_.is_own(mention.first) || !counts(mention)) continue;
      if (request_.carries(mention.first))
        carried.push_back(&mention);
      else if (!trial_.is_taken(mention))
        free.push_back(&mention);
    }
    return free.empty() && may_be_carried ? carried : free;
  }

  // "An hour before 5", "at 3 for an hour" and "3 pm EST" leave a sum to do, which is the model's.
  bool needs_arithmetic(double least_seconds) const {
    const auto is_offset = [&](const Quantity& quantity) {
      const bool is_duration = quantity.is_duration()
                                   ? quantity.seconds() >= least_seconds
                                   : request_.words[quantity.end].is(Sense::part_of_day);
      return is_duration && quantity.is_amount &&
             !request_.words[quantity.first - 1].is(Sense::delay) &&
             !request_.words[quantity.end].is(Sense::from_now) &&
             !request_.carries(quantity.first) &&
             (request_.words[quantity.end].is(Sense::shift) || !trial_.is_taken(quantity));
    };
    return std::ranges::any_of(request_.quantities, is_offset) ||
           request_.words.has(Sense::time_zone);
  }

  Finding settle_time(const Argument& argument, Moment& moment, Source& source) const {
    if (!moment.minute && !(argument.is_absent() && argument.takes_time)) return std::nullopt;
    const auto gives_it = [&](const TimeOfDay& time) {
      return has_reading(time, moment.minute) || (time.readings.empty() && moment.minute);
    };
    // In "about the 3 pm meeting at 2 pm" the first is only text.
    const bool has_other = !free_among(request_.times, false, [](const TimeOfDay& time) {
                              return time.certainty == Certainty::certain;
                            }).empty();
    const auto is_here = [&](const TimeOfDay& time) {
      return gives_it(time) && trial_.is_near(time.first) &&
             !(has_other && request_.carries(time.first));
    };
    if (std::ranges::any_of(request_.times, is_here)) return std::nullopt;
    const bool is_elsewhere = std::ranges::any_of(request_.times, gives_it);
    const auto free = free_among(request_.times, true, [&](const TimeOfDay& time) {
      return time.certainty > Certainty::possible ||
             (!request_.carries(time.first) &&
              request_.words[time.first - 1].is(Sense::preposition) && !argument.is_absent());
    });
    if (!free.empty()) {
      if (needs_arithmetic(0) && moment.minute) return std::nullopt;
      if (!request_.is_english)
        return is_plainly_another(*free[0], moment) ? Finding(trial_.missing(argument))
                                                    : std::nullopt;
      if (free.size() > 1 || free[0]->readings.size() != 1 || needs_arithmetic(0))
        return argument.is_absent() && request_.carries(free[0]->first)
                   ? std::nullopt
                   : Finding(trial_.missing(argument));
      moment.minute = free[0]->readings[0];
      source = *free[0];
      return std::nullopt;
    }
    return request_.is_english && moment.minute ? check_guessed_time(argument, moment, is_elsewhere)
                                                : std::nullopt;
  }

  // A time that the request gives to the minute has no seconds.
  void settle_seconds(const Argument& argument, Moment& moment, Source& source) const {
    const auto time = std::ranges::find_if(
        request_.times, [&](const TimeOfDay& each) { return has_reading(each, moment.minute); });
    if (!request_.is_english || time == request_.times.end() || !moment.ending.starts_with(':') ||
        trial_.was_told(argument))
      return;
    const auto has_seconds = [](const Quantity& quantity) {
      return quantity.is_duration() && std::fmod(quantity.seconds(), 60) != 0;
    };
    if (request_.words[time->first + 2].joint == ':' ||
        std::ranges::any_of(request_.quantities, has_seconds))
      return;
    const std::string_view seconds =
        std::string_view(moment.ending).substr(0, moment.ending.find_first_of("+-Zz"));
    if (seconds.find_first_not_of(":.0") == seconds.npos) return;
    moment.ending.replace(0, seconds.size(), ":00");
    source = source.value_or(*time);
  }

  // What digits alone can show: 7:30 for "18:45".
  bool is_plainly_another(const TimeOfDay& time, const Moment& moment) const {
    constexpr int kHalfDay = kMinutesInDay / 2;
    return request_.words[time.first + 1].joint == ':' && moment.minute &&
           time.readings[0] % kHalfDay != *moment.minute % kHalfDay;
  }

  Finding check_guessed_time(const Argument& argument, Moment& moment, bool is_elsewhere) const {
    if (trial_.was_told(argument) || (!request_.times.empty() && needs_arithmetic(0)) ||
        request_.words.has(Sense::time_zone))
      return std::nullopt;
    const bool can_drop = !argument.is_required && argument.fallback != nullptr && !moment.day &&
                          argument.holder->is_object();
    // It is another call's, or was said in passing: "I leave at 6, set an alarm".
    if (is_elsewhere && !(can_drop && trial_.context.calls.size() > 1)) return std::nullopt;
    if (!trial_.call.acts() && (!argument.is_required || moment.day)) return std::nullopt;
    // "In the morning" is no time, and the default may not be in it.
    for (std::size_t at = 0; at < request_.words.size(); ++at)
      if (request_.words[at].is(Sense::part_of_day) && trial_.is_own(at) && !request_.carries(at) &&
          !request_.words.covers(Sense::lead_in, at))
        return trial_.missing(argument);
    // Midnight stands for a whole day.
    if (argument.is_default() || (moment.day && moment.minute == 0)) return std::nullopt;
    if (!can_drop) return trial_.missing(argument);
    moment.minute.reset();
    return std::nullopt;
  }

  Finding settle_date(const Argument& argument, Moment& moment, Source& source) const {
    if (!request_.is_english || (!moment.day && !(argument.is_absent() && argument.takes_date)))
      return std::nullopt;
    const auto may_give_it = [&](const Date& date) {
      return moment.day && date.may_be(*moment.day);
    };
    // "Sometime" leaves the day open only if nothing else narrows it.
    const bool has_stretch = std::ranges::any_of(request_.dates, &Date::is_stretch);
    const auto is_here = [&](const Date& date) {
      return may_give_it(date) && trial_.is_near(date.first) && !(date.is_vague && has_stretch);
    };
    if (std::ranges::any_of(request_.dates, is_here)) return std::nullopt;
    const auto free = free_among(request_.dates, moment.day.has_value(),
                                 [](const Date& date) { return !date.readings.empty(); });
    const bool is_sum = needs_arithmetic(unit_of(kDay)->size);
    if (free.size() == 1 && !free[0]->is_stretch && !is_sum && is_only_taker(argument)) {
      const sys_days day = day_meant(*free[0]);
      // A call with no date is for the next time that the clock shows its time.
      if (argument.is_absent() && (day == next_day_with_time() ||
                                   (!minute_ && !trial_.call.acts() && now_ && day == now_->day))) {
        for (std::size_t i = free[0]->first; i < free[0]->end; ++i)
          trial_.context.is_taken[i] = true;
        return std::nullopt;
      }
      moment.day = day;
      source = Span{std::min(free[0]->first, source.value_or(*free[0]).first),
                    std::max(free[0]->end, source.value_or(*free[0]).end)};
      return std::nullopt;
    }
    if (!moment.day || is_sum || (!has_stretch && std::ranges::any_of(request_.dates, may_give_it)))
      return std::nullopt;
    if (!free.empty())
      return trial_.call.reads() ? std::nullopt : Finding(trial_.missing(argument));
    return check_guessed_date(argument, moment);
  }

  bool is_only_taker(const Argument& argument) const {
    return std::ranges::none_of(trial_.call.arguments, [&](const Argument& other) {
      const bool is_rival = argument.is_absent()
                                ? other.is_absent() && other.takes_date
                                : other.moment.day && other.moment.day != argument.moment.day &&
                                      other.given_at.empty();
      return &other != &argument && is_rival;
    });
  }

  // "Wednesday at 7", said on a Wednesday afternoon, is in a week.
  sys_days day_meant(const Date& date) const {
    const bool is_over = now_ && date.readings[0] == now_->day && next_day_with_time() > now_->day;
    if (is_over && date.readings.size() > 1 && date.readings[1] > now_->day)
      return date.readings[1];
    // What is logged has happened.
    if (trial_.call.name.has(Sense::records) && now_ && date.readings.back() < now_->day)
      return date.readings.back();
    return date.readings[0];
  }

  std::optional<sys_days> next_day_with_time() const {
    if (!now_ || !now_->minute || !minute_) return std::nullopt;
    return now_->day + days(*minute_ <= *now_->minute ? 1 : 0);
  }

  Finding check_guessed_date(const Argument& argument, Moment& moment) const {
    const Context& context = trial_.context;
    const bool has_year = std::ranges::any_of(
        request_.words, [&](const Word& word) { return word.text == moment.text().substr(0, 4); });
    if (!now_ || has_year || argument.is_default() || context.facts.have_date() ||
        context.earlier.have_date())
      return std::nullopt;
    const bool looks_ahead = trial_.call.acts() && !trial_.call.name.has(Sense::records);
    // Another call's date may be meant for this one too.
    const std::optional<sys_days> next = next_day_with_time();
    const auto agrees = [&](const Date& date) { return has_reading(date, next); };
    if (next && looks_ahead && std::ranges::all_of(request_.dates, agrees)) {
      moment.day = next;
      return std::nullopt;
    }
    // With only the day known, a time may be today's or tomorrow's.
    if (moment.day == now_->day || (minute_ && moment.day == now_->day + days(1)))
      return std::nullopt;
    if (!trial_.call.reads()) return trial_.missing(argument);
    // A question that names no day is about today, unless it asks for a span of days.
    const auto is_date = [](const Argument& each) { return each.moment.day.has_value(); };
    if (request_.dates.empty() && request_.quantities.empty() && !minute_ &&
        std::ranges::count_if(trial_.call.arguments, is_date) == 1)
      moment.day = now_->day;
    return std::nullopt;
  }

  Trial& trial_;
  const Request& request_;
  const std::optional<Now>& now_;
  std::vector<Source> sources_;
  std::optional<int> minute_;  // the call's first time of day, once that is settled
};

// A tool may take a time as an hour and a minute.
void settle_hour_and_minute(Trial& trial) {
  const auto named = [&](Sense key) -> const Argument* {
    const auto found = std::ranges::find_if(trial.call.arguments, [&](const Argument& each) {
      return each.takes_numbers && each.key.back().is(key) && each.holder->is_object();
    });
    return found != trial.call.arguments.end() ? &*found : nullptr;
  };
  const Argument* parts[] = {named(Sense::hour_key), named(Sense::minute_key)};
  const auto& times = trial.request.times;
  const auto is_ours = [&](const TimeOfDay& time) {
    return time.certainty > Certainty::possible && trial.is_own(time.first);
  };
  if (parts[0] == nullptr || parts[1] == nullptr || !parts[0]->is_number() ||
      parts[0]->most.value_or(23) < 23 || std::ranges::count_if(times, is_ours) != 1)
    return;
  const TimeOfDay& time = *std::ranges::find_if(times, is_ours);
  if (time.readings.size() != 1) return;
  const int values[] = {time.readings[0] / 60, time.readings[0] % 60};
  for (const int i : {0, 1})
    if ((parts[i]->is_number() ? number_in(*parts[i]->value) : 0) != values[i])
      trial.correct(*parts[i], values[i], time);
}

}  // namespace

void locate_moments(const Request& request, Call& call) {
  for (Argument& argument : call.arguments) {
    // What cannot be counted out here may be what the model counted.
    for (const TimeOfDay& time : request.times)
      if (argument.moment.minute &&
          (time.readings.empty() || has_reading(time, argument.moment.minute)))
        argument.given_at.push_back(time);
    for (const Date& date : request.dates)
      if (argument.moment.day && date.may_be(*argument.moment.day))
        argument.given_at.push_back(date);
  }
}

Finding check_moments(Trial& trial) {
  if (trial.call.tool->extracts || trial.scope.clause == nullptr) return std::nullopt;
  if (trial.request.is_english) settle_hour_and_minute(trial);
  return MomentCheck(trial).run();
}

}  // namespace needle::guard
