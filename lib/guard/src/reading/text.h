// A text, read once: its words, and the amounts, times and dates that they give.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string_view>
#include <vector>

#include "needle/guard/clock.h"
#include "reading/quantities.h"

namespace needle::guard {

inline constexpr int kMinutesInDay = 24 * 60;

struct TimeOfDay : Span {
  enum class Certainty {
    possible,  // "for 7"
    likely,    // "at 7"
    certain,   // "7 pm", "7:30", "in an hour"
  };

  // In minutes after midnight. "7:10" has two, and "in an hour" none if the time is not known.
  std::vector<int> readings;
  Certainty certainty = Certainty::certain;
  bool is_delay = false;
};

struct Date : Span {
  // The first is the usual one, and the rest are not wrong: "Monday" may be the one just gone. It
  // is empty for February 30, and for a vague one.
  std::vector<std::chrono::sys_days> readings;
  bool is_vague = false;          // as "next month" is, and "tomorrow" if the day is not known
  std::optional<int> days_ahead;  // for "today", "tomorrow" and the like

  bool may_be(std::chrono::sys_days day) const {
    return is_vague || std::ranges::count(readings, day) != 0;
  }
};

struct Text {
  explicit Text(std::string_view text, const std::optional<Now>& now = {});

  Words words;
  std::vector<Quantity> quantities;
  std::vector<TimeOfDay> times;
  std::vector<Date> dates;
  std::vector<Span> recurrences;  // "every Monday", "daily"
};

// The parts of Text's constructor.
std::vector<TimeOfDay> times_in(const Words& words);
std::vector<Date> dates_in(const Words& words, const std::optional<Now>& now);

}  // namespace needle::guard
