#include "needle/api/envelope.h"

#include <cmath>

#include "needle/kernels/processors.h"

namespace needle::api {
namespace {

std::string_view text_at(const Json& record, std::string_view key) {
  const Json* value = record.given(key);
  if (value == nullptr) return {};
  const std::string& text = within(
      key, [&]() -> const auto& { return value->as_string(); });
  check_range(fmt::format("the length of {}", key), text.size(), 0, Replay::kMaxBytes);
  return text;
}

Json::Array calls_at(const Json& record, std::string_view key) {
  const Json& list = record.at(key);
  check_range(fmt::format("{}: their length in JSON", key), list.dump().size(), 0,
              Replay::kMaxBytes);
  return read_calls(list, key);
}

std::optional<double> confidence_in(const Json& record) {
  const Json* given = record.given("confidence");
  if (given == nullptr) return std::nullopt;
  const double confidence = given->as_double();
  if (confidence < 0 || confidence > 1) fail("found {}; expected 0 to 1", confidence);
  return confidence;
}

}  // namespace

Json envelope_of(const Reply& reply) {
  const auto on_failure = [&reply](std::string_view value) {
    return reply.succeeded() ? Json() : Json(value);
  };
  const auto rate = [](std::optional<double> value) { return value ? rounded(*value, 1) : Json(); };
  Json envelope = Json::Object{
      {"type", reply.has_call_block ? "call" : "respond"},
      {"success", reply.succeeded()},
      {"error", on_failure(reply.error)},
      {"error_code", on_failure(to_string(reply.failure))},
      {"reason", on_failure("runtime_failure")},
      {"function_calls", reply.calls},
      {"suppressed_calls", reply.suppressed_calls},
      {"reasoning", reply.reasoning},
      {"confidence", reply.confidence},
      {"prefill_tps", rate(reply.prefill_tps)},
      {"decode_tps", rate(reply.decode_tps)},
      {"peak_ram_mb", rounded(peak_ram_mb(), 1)},
      {"validation", reply.validation ? reply.validation->json() : Json()},
      {"text", reply.text},
      {"token_ids", reply.token_ids},
      {"logprobs", reply.logprobs},
      {"prompt_tokens", reply.prompt_tokens},
      {"finish_reason",
       reply.prompt_tokens ? Json(reply.ran_out_of_tokens ? "length" : "stop") : Json()},
      {"tools_offered", reply.tools_offered},
      {"warnings", reply.warnings},
      {"withheld", reply.withheld},
      {"corrected", reply.corrected},
      {"reply", reply.succeeded() && !reply.said().empty() ? Json(reply.said()) : Json()},
  };
  if (reply.explanation) envelope.set("explanation", *reply.explanation);
  return envelope;
}

Json rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

double peak_ram_mb() { return static_cast<double>(kernels::peak_resident_bytes()) / (1 << 20); }

Replay::Replay(std::optional<ToolList> tools, Settings settings)
    : settings_(std::move(settings)),
      options_{.style = ToolStyle::verbatim, .local_times = settings_.local_times} {
  if (tools) usual_ = std::make_shared<const Toolbox>(std::move(*tools), options_);
}

Json Replay::judge(const Json& record) {
  record.at("query");
  const std::string_view query = text_at(record, "query");
  const std::string_view system = text_at(record, "system");
  const Json::Array calls = calls_at(record, "calls");
  const Json* own = record.given("tools");
  if (own == nullptr && !usual_) fail("has no \"tools\", and none were given for such records");
  const auto toolbox =
      own == nullptr ? usual_
                     : within("tools", [&] { return cache_.get(read_tool_list(*own), options_); });
  const std::vector<Tool>& tools = toolbox->everything().tools;

  std::vector<std::string> warnings = toolbox->warnings();
  Evidence evidence{.request = query,
                    .system = system,
                    .now = settings_.decoding.now.read(system, warnings),
                    .reasoning = text_at(record, "reasoning"),
                    .confidence = within("confidence", [&] { return confidence_in(record); }),
                    .has_floor = true};
  if (record.given("made") != nullptr) {
    evidence.made = calls_at(record, "made");
    evidence.follows_results = true;
    evidence.results = {text_at(record, "result")};
  } else {
    for (const std::size_t i : toolbox->triggered_by(query, warnings))
      evidence.triggered.push_back(tools[i].name);
  }
  const Review review = review_calls(calls, tools, evidence);
  const Guard guard = settings_.decoding.guard;
  Json verdict = Json::Object{{"function_calls", review.delivered(guard)},
                              {"suppressed_calls", review.suppressed(guard)},
                              {"withheld", review.withheld(guard)},
                              {"corrected", review.corrected(guard)},
                              {"validation", review.validation(guard).json()},
                              {"warnings", warnings}};
  if (const Json* id = record.find("id")) verdict.set("id", *id);
  return verdict;
}

}  // namespace needle::api
