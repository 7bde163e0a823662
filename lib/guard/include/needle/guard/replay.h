// The guard's verdict on calls that were recorded, perhaps from another engine.
#pragma once

#include <cstddef>
#include <optional>

#include "needle/guard/guard.h"

namespace needle {

struct Replay {
  // For each of a record's texts, and for its calls. It is more than any model's context holds.
  static constexpr std::size_t kMaxBytes = std::size_t{32} << 10;

  // The record is {"query", "calls", "tools"?, "system"?, "reasoning"?, "confidence"?, "id"?}.
  // Returns the keys of an envelope that the guard fills in.
  Json judge(const Json& record) const;

  std::optional<ToolList> tools;  // for records that have none
  Guard guard = Guard::on;
  bool local_times = false;
  WallClock now = WallClock::none();  // the machine's would make a verdict depend on the day
};

}  // namespace needle
