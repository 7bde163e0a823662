#include "output/guard_report.h"

#include <spdlog/spdlog.h>

#include "output/tables.h"

namespace needle::cli {
namespace {

std::string alternative_text(const Json& alternative) {
  return fmt::format("{} ({:.2g})", alternative.at("text").as_string(),
                     alternative.at("probability").as_double());
}

}  // namespace

std::string correction_text(const Json& correction) {
  const auto value = [&](std::string_view key) {
    return correction.given(key) != nullptr ? correction.at(key).dump() : "nothing";
  };
  return fmt::format("{:.100}: {:.100} was corrected from {:.100} to {:.100}: {}",
                     correction.at("name").as_string(), correction.at("argument").as_string(),
                     value("from"), value("to"), correction.at("why").as_string());
}

void log_verdicts(const Json::Array& withheld, const Json::Array& corrected,
                  std::string_view place) {
  for (const Json& each : withheld) spdlog::warn("{}{}", place, each.at("message").as_string());
  for (const Json& each : corrected) spdlog::warn("{}{}", place, correction_text(each));
}

std::string explanation_text(const Json::Array& explanation) {
  if (explanation.empty()) return "  there is no call to explain\n";
  Table table("llrll");
  table.add({"argument", "value", "probability", "runners-up", "overruled"});
  for (const Json& row : explanation) {
    std::string others;
    for (const Json& each : row.at("runners_up").as_array())
      others += (others.empty() ? "" : "  ") + alternative_text(each);
    const Json* argument = row.given("argument");
    const Json* overruled = row.given("overruled");
    table.add({argument != nullptr ? "  " + argument->as_string() : "tool", row.at("value").dump(),
               fmt::format("{:.4f}", row.at("probability").as_double()), others,
               overruled != nullptr ? "wanted " + alternative_text(*overruled) : ""});
  }
  return table.text();
}

}  // namespace needle::cli
