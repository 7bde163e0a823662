// Regular expressions that send a request to a tool, whatever the model would have chosen.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/grammar/tool_list.h"

namespace needle {

namespace schema {
class Pattern;
}

class Triggers {
 public:
  static constexpr std::size_t kMaxCount = 1'000;

  Triggers() = default;
  // One that cannot be read is skipped, and named in `warnings`. Too many are an Error.
  Triggers(std::span<const Tool> tools, std::vector<std::string>& warnings);

  // The places of the tools with a trigger in the request, ignoring case. A request that forbids
  // something triggers none. One that backtracks for too long is skipped, with a warning.
  std::vector<std::size_t> match(std::string_view request,
                                 std::vector<std::string>& warnings) const;

  // About what the compiled patterns hold.
  std::size_t bytes() const;

 private:
  struct Trigger {
    std::size_t tool;
    std::shared_ptr<const schema::Pattern> pattern;
  };
  std::vector<Trigger> triggers_;
};

}  // namespace needle
