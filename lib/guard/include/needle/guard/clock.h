// The day and time that "tomorrow" and "in an hour" are counted from.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace needle {

// As the user's calendar and wall clock show it, so in no time zone.
struct Now {
  std::chrono::sys_days day;
  std::optional<int> minute;  // after midnight, if it is known
};

// Where the present comes from, when the system text does not give it.
class WallClock {
 public:
  WallClock() = default;  // the machine's local time
  explicit WallClock(std::optional<Now> fixed) : is_machine_(false), fixed_(fixed) {}
  static WallClock none() { return WallClock(std::nullopt); }

  // "none", or a day with an optional weekday and time: "2026-03-02", "2026-03-02 Mon 09:30" or
  // "2026-03-02T09:30:00+01:00". The time is taken as it is written, whatever its offset. Anything
  // else is an Error.
  static WallClock parse(std::string_view text);

  // The system text's `date:` entry if it has one, and otherwise this clock's time. An entry that
  // cannot be read gives a warning and no time, as this clock might contradict it.
  std::optional<Now> read(std::string_view system, std::vector<std::string>& warnings) const;

 private:
  bool is_machine_ = true;
  std::optional<Now> fixed_;
};

// What follows "date:", or "Today is", in the system text, up to the end of that entry.
std::optional<std::string_view> date_entry(std::string_view system);

// The system text after an entry for the day: "date: 2026-03-02 Mon; city: Oslo".
std::string with_date_entry(std::string_view system, std::chrono::sys_days day);

}  // namespace needle
