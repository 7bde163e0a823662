// The JSON object that describes one answer. docs/commands.md has its keys.
#pragma once

#include <cstddef>
#include <optional>

#include "needle/api/settings.h"
#include "needle/chat/reply.h"

namespace needle::api {

Json envelope_of(const Reply& reply);

// A measurement, to the digits that mean something.
Json rounded(double value, int decimals);

double peak_ram_mb();

// The guard's verdict on calls that were recorded, perhaps from another engine.
class Replay {
 public:
  // For each of a record's texts, and for its calls. It is more than any model's context holds.
  static constexpr std::size_t kMaxBytes = std::size_t{32} << 10;

  // The tools are for records that have none.
  Replay(std::optional<ToolList> tools, Settings settings);

  // The record is {"query", "calls", "tools"?, "system"?, "reasoning"?, "confidence"?, "id"?}.
  // For an answer that follows a "result", "made" has the calls that came before.
  // Returns the keys of an envelope that the guard fills in.
  Json judge(const Json& record);

 private:
  Settings settings_;
  ToolboxOptions options_;
  ToolCache cache_;
  std::shared_ptr<const Toolbox> usual_;
};

}  // namespace needle::api
