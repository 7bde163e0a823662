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

void log_withheld(const Json::Array& withheld, std::string_view place) {
  for (const Json& each : withheld) spdlog::warn("{}{}", place, each.at("message").as_string());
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
