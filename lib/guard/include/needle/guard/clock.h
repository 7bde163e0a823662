// The day and time that "tomorrow" and "in an hour" are counted from.
#pragma once

#include <chrono>
#include <optional>

namespace needle {

// As the user's calendar and wall clock show it, so in no time zone.
struct Now {
  std::chrono::sys_days day;
  std::optional<int> minute;  // after midnight, if it is known
};

}  // namespace needle
