#include "needle/guard/replay.h"

#include <algorithm>

#include "needle/formats/error.h"
#include "needle/guard/triggers.h"

namespace needle {
namespace {

std::string_view text_at(const Json& record, std::string_view key) {
  const Json* value = record.given(key);
  if (value == nullptr) return {};
  const std::string& text = within(
      key, [&]() -> const auto& { return value->as_string(); });
  check_range(fmt::format("the length of {}", key), text.size(), 0, Replay::kMaxBytes);
  return text;
}

// In OpenAI's form too, where a call has a wrapper and its arguments are a string.
Json plain_call(const Json& call) {
  const Json& function = call.given("function") != nullptr ? call.at("function") : call;
  Json arguments =
      function.given("arguments") != nullptr ? function.at("arguments") : Json::Object{};
  if (arguments.is_string()) arguments = Json::parse(arguments.as_string());
  return Json::Object{{"name", function.at("name").as_string()},
                      {"arguments", std::move(arguments)}};
}

Json::Array calls_in(const Json& list) {
  check_range("their length in JSON", list.dump().size(), 0, Replay::kMaxBytes);
  Json::Array calls;
  for (const Json& call : list.as_array()) calls.push_back(plain_call(call));
  return calls;
}

std::optional<double> confidence_in(const Json& record) {
  const Json* given = record.given("confidence");
  if (given == nullptr) return std::nullopt;
  const double confidence = given->as_double();
  if (confidence < 0 || confidence > 1) fail("found {}; expected 0 to 1", confidence);
  return confidence;
}

}  // namespace

Json Replay::judge(const Json& record) const {
  record.at("query");
  const std::string_view query = text_at(record, "query");
  const Json& written = record.at("calls");
  const Json::Array calls = within("calls", [&] { return calls_in(written); });
  const Json* own = record.given("tools");
  if (own == nullptr && !tools) fail("has no \"tools\"; name some with --tools");
  ToolList list = own != nullptr ? within("tools", [&] { return read_tool_list(*own); }) : *tools;
  for (const ToolList::Unreadable& entry : list.unreadable)
    list.warnings.push_back(entry.reason + "; it is left out");
  if (local_times)
    for (Tool& tool : list.tools) allow_local_times(tool.parameters);

  std::vector<std::string> triggered;
  for (const std::size_t i : Triggers(list.tools, list.warnings).match(query))
    triggered.push_back(list.tools[i].name);
  const std::string_view system = text_at(record, "system");
  const Review review =
      review_calls(calls, list.tools,
                   {.request = query,
                    .system = system,
                    .now = now.read(system, list.warnings),
                    .reasoning = text_at(record, "reasoning"),
                    .confidence = within("confidence", [&] { return confidence_in(record); }),
                    .has_floor = true,
                    .triggered = triggered});
  Json verdict = Json::Object{{"function_calls", review.delivered(guard)},
                              {"suppressed_calls", review.suppressed(guard)},
                              {"withheld", review.withheld(guard)},
                              {"corrected", review.corrected(guard)},
                              {"validation", review.validation(guard).json()},
                              {"warnings", list.warnings}};
  if (const Json* id = record.find("id")) verdict.set("id", *id);
  return verdict;
}

}  // namespace needle
