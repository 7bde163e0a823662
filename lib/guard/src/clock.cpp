#include "needle/guard/clock.h"

#include <algorithm>
#include <ctime>

#include "needle/formats/error.h"
#include "needle/formats/text/ascii.h"

namespace needle {
namespace {

constexpr std::string_view kWeekdayNames[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                              "Thursday", "Friday", "Saturday"};

std::string_view weekday_name(std::chrono::sys_days day) {
  return kWeekdayNames[std::chrono::weekday(day).c_encoding()];
}

// Takes the parts of a date and time from the front of a text, one after another.
class StampReader {
 public:
  explicit StampReader(std::string_view text) : text_(lower_case(text)) {}

  bool is_at_end() const { return place_ == text_.size(); }

  std::optional<Now> read() {
    if (!take("####-##-##")) return std::nullopt;
    const std::chrono::year_month_day day(std::chrono::year(number(10, 4)),
                                          std::chrono::month(number(5, 2)),
                                          std::chrono::day(number(2, 2)));
    if (!day.ok() || take("#")) return std::nullopt;
    Now now{day};
    take_weekday();
    if (!take(" ##:##") && !take("t##:##")) return now;
    int hour = number(5, 2);
    const int minute = number(2, 2);
    if (take(":##") && take(".#"))
      while (take("#")) continue;
    if (hour <= 12 && (take(" am") || take(" pm")))
      hour = hour % 12 + (text_[place_ - 2] == 'p' ? 12 : 0);
    for (const char* offset : {"z", "+##:##", "-##:##", "+####", "-####"})
      if (take(offset)) break;
    if (hour > 23 || minute > 59) return std::nullopt;
    now.minute = hour * 60 + minute;
    return now;
  }

  // The one that read() passed over, or empty.
  std::string_view weekday() const { return weekday_; }

 private:
  // In `shape`, a # stands for any digit.
  bool take(std::string_view shape) {
    const auto fits = [](char wanted, char c) {
      return wanted == '#' ? c >= '0' && c <= '9' : c == wanted;
    };
    if (!std::ranges::equal(shape, std::string_view(text_).substr(place_, shape.size()), fits))
      return false;
    place_ += shape.size();
    return true;
  }

  void take_weekday() {
    for (const std::string_view name : kWeekdayNames) {
      const std::string word = " " + lower_case(name);
      if (!take(word) && !take(word.substr(0, 4))) continue;
      weekday_ = name;
      return;
    }
  }

  // Of digits that were just taken, which start `back` bytes ago.
  int number(std::size_t back, std::size_t digits) const {
    return std::stoi(text_.substr(place_ - back, digits));
  }

  std::string text_;
  std::size_t place_ = 0;
  std::string_view weekday_;
};

std::optional<Now> machine_time() {
  const std::time_t seconds = std::time(nullptr);
  std::tm local{};
  if (::localtime_r(&seconds, &local) == nullptr) return std::nullopt;
  return Now{std::chrono::year(local.tm_year + 1900) / (local.tm_mon + 1) / local.tm_mday,
             local.tm_hour * 60 + local.tm_min};
}

// Whether a key that follows the lower-case text starts an entry, which "birth date:" does not.
bool ends_before_entry(std::string_view text) {
  for (const std::string_view word : {"current ", "today's ", "the "})
    if (text.ends_with(word)) text.remove_suffix(word.size());
  const std::size_t last = text.find_last_not_of(" \t-*");
  return last == text.npos || std::string_view(";,.!\r\n").find(text[last]) != text.npos;
}

}  // namespace

WallClock WallClock::parse(std::string_view text) {
  if (text == "none") return none();
  StampReader reader(text);
  const std::optional<Now> now = reader.read();
  if (!now || !reader.is_at_end())
    fail(
        "found '{:.60}'; expected none, a day such as 2026-03-02, or a time such as "
        "2026-03-02T09:30",
        text);
  if (!reader.weekday().empty() && reader.weekday() != weekday_name(now->day))
    fail("found '{:.60}', but that day is a {}", text, weekday_name(now->day));
  return WallClock(now);
}

std::optional<Now> WallClock::read(std::string_view system,
                                   std::vector<std::string>& warnings) const {
  const std::optional<std::string_view> entry = date_entry(system);
  if (!entry) return is_machine_ ? machine_time() : fixed_;
  const std::optional<Now> now = StampReader(*entry).read();
  if (!now)
    warnings.emplace_back(
        "the system text's date is not written as 2026-03-02 Mon 09:30, so the guard has no clock");
  return now;
}

std::optional<std::string_view> date_entry(std::string_view system) {
  const std::string lower = lower_case(system);
  for (const std::string_view key : {"date:", "date is ", "today is "}) {
    for (std::size_t at = lower.find(key); at != lower.npos; at = lower.find(key, at + 1)) {
      if (!ends_before_entry(std::string_view(lower).substr(0, at))) continue;
      const std::string_view rest = system.substr(at + key.size());
      return trimmed(rest.substr(0, rest.find_first_of(";\n")));
    }
  }
  return std::nullopt;
}

std::string with_date_entry(std::string_view system, std::chrono::sys_days day) {
  const std::chrono::year_month_day date(day);
  return fmt::format("date: {:04}-{:02}-{:02} {:.3}{}{}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     weekday_name(day), system.empty() ? "" : "; ", system);
}

}  // namespace needle
