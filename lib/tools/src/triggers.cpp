#include "triggers.h"

#include "needle/formats/error.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/schema/document.h"
#include "needle/guard/guard.h"

namespace needle {

Triggers::Triggers(std::span<const Tool> tools, std::vector<std::string>& warnings) {
  std::size_t count = 0;
  std::uint64_t items = 0;
  for (std::size_t i = 0; i < tools.size(); ++i) {
    for (const std::string& source : tools[i].triggers) {
      if (++count > kMaxCount) fail("more than the limit of {} triggers", kMaxCount);
      try {
        triggers_.push_back({i, std::make_shared<const schema::Pattern>(
                                    "(?i)" + source, schema::Pattern::Use::bounded)});
        items += triggers_.back().pattern->items();
      } catch (const Error&) {
        warnings.push_back(fmt::format(
            "tool {:.100}: the trigger {:.80} is skipped, as it is not a regular expression",
            Json(tools[i].name).dump(), Json(source).dump()));
      }
      if (items > schema::kMaxTotalPatternItems)
        fail("the triggers come to more than the limit of {} items", schema::kMaxTotalPatternItems);
    }
  }
}

std::size_t Triggers::bytes() const {
  std::size_t total = 0;
  for (const Trigger& trigger : triggers_)
    total += trigger.pattern->items() * sizeof(schema::Regex);
  return total;
}

std::vector<std::size_t> Triggers::match(std::string_view request,
                                         std::vector<std::string>& warnings) const {
  std::vector<std::size_t> tools;
  if (triggers_.empty()) return tools;
  const std::string text = repair_utf8(request);
  // They share these steps, but each has enough to pass over the request a few times.
  constexpr std::size_t kSteps = 1'000'000;
  const std::size_t steps = std::max(kSteps / triggers_.size(), 8 * text.size());
  std::size_t undecided = 0;
  for (const auto& [tool, pattern] : triggers_) {
    if (undecided > 1 && undecided * steps >= kSteps / 4) {
      warnings.emplace_back("so many triggers take too long that the rest were skipped too");
      break;
    }
    if (!tools.empty() && tools.back() == tool) continue;
    const std::optional<bool> matches = pattern->search_within(text, steps);
    if (matches == true) tools.push_back(tool);
    if (!matches && undecided++ == 0)
      warnings.push_back(
          fmt::format("the trigger {:.80} takes too long on this request, and was skipped like any "
                      "other that does",
                      Json(pattern->source().substr(4)).dump()));
  }
  if (!tools.empty() && has_prohibition(request)) tools.clear();
  return tools;
}

}  // namespace needle
