#include "run/transcript.h"

#include "needle/api/envelope.h"

namespace needle::cli {
namespace {

std::string_view name_of_end(RunEnd end) {
  constexpr std::string_view kNames[] = {"replied",       "declined",  "dry_run", "withheld",
                                         "not_confirmed", "max_steps", "error"};
  return kNames[static_cast<std::size_t>(end)];
}

Json step_json(const RunStep& step) {
  Json::Array results;
  for (const std::optional<act::Result>& result : step.results) {
    Json entry = step.reply.calls[results.size()];
    entry.set("status", !result ? "not_run" : result->failed ? "failed" : "done");
    entry.set("result", result ? result->value : Json());
    results.push_back(std::move(entry));
  }
  Json envelope = api::envelope_of(step.reply);
  envelope.set("results", std::move(results));
  return envelope;
}

}  // namespace

Transcript Transcript::refusal(const Error& error) { return {{RunStep{Reply::refusal(error)}}}; }

std::optional<std::string> Transcript::text() const {
  const Reply& last = steps.back().reply;
  if (end == RunEnd::replied) return last.prose;
  if (end == RunEnd::dry_run) return Json(last.calls).dump();
  return std::nullopt;
}

Json Transcript::json() const {
  Json::Array listed;
  for (const RunStep& step : steps) listed.push_back(step_json(step));
  const Reply& last = steps.back().reply;
  return Json::Object{{"success", exit() == Exit::done},
                      {"end", name_of_end(end)},
                      {"reply", end == RunEnd::replied ? Json(last.prose) : Json()},
                      {"error", last.succeeded() ? Json() : Json(last.error)},
                      {"steps", std::move(listed)}};
}

Exit Transcript::exit() const {
  if (steps.back().reply.was_refused()) return Exit::bad_input;
  for (const RunStep& step : steps) {
    if (!step.reply.suppressed_calls.empty()) return Exit::answer_is_no;
    for (const std::optional<act::Result>& result : step.results)
      if (result && result->failed) return Exit::answer_is_no;
  }
  const bool finished = end == RunEnd::replied || end == RunEnd::declined || end == RunEnd::dry_run;
  return finished ? Exit::done : Exit::answer_is_no;
}

}  // namespace needle::cli
