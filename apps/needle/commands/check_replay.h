// needle check --replay: recorded calls, put through the guard without a model.
#pragma once

#include <optional>
#include <string>

#include "command.h"
#include "needle/guard/replay.h"

namespace needle::cli {

Exit replay_lines(const std::string& path, const Replay& replay);

}  // namespace needle::cli
