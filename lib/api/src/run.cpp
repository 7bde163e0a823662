#include "needle/api/run.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "needle/api/envelope.h"
#include "needle/formats/text/unicode.h"

namespace needle::api {
namespace {

using End = Transcript::End;

const std::string& name_of(const Json& call) { return call.at("name").as_string(); }

std::string start_of(const std::string& text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return text;
  return text.substr(0, valid_utf8_length(std::string_view(text).substr(0, most_bytes))) + "...";
}

// The result as it is, or if that is longer, its start as text.
Json abridged(const Result& result, std::size_t most_bytes) {
  const Json& value = result.failed ? result.value.at("error") : result.value;
  const std::string text = value.is_string() ? value.as_string() : value.dump();
  if (text.size() <= most_bytes) return result.value;
  const std::string start = start_of(text, most_bytes);
  return result.failed ? Result::failure(start).value : Json(start);
}

std::vector<std::string> faults_of(const Transcript& transcript) {
  constexpr std::size_t kMostBytes = 500;
  std::vector<std::string> faults;
  for (const Step& step : transcript.steps) {
    for (std::size_t i = 0; i < step.results.size() && transcript.end != End::dry_run; ++i) {
      const std::string& name = name_of(step.reply.calls[i]);
      if (const std::optional<Result>& result = step.results[i]; !result)
        faults.push_back(name + " was not confirmed");
      else if (result->failed)
        faults.push_back(name +
                         " failed: " + start_of(result->value.at("error").as_string(), kMostBytes));
    }
    if (step.reply.withholds_an_order())
      for (const Json& each : step.reply.withheld) faults.push_back(each.at("message").as_string());
  }
  const std::string& open_order = transcript.steps.back().reply.review.open_order;
  if (faults.empty() && !open_order.empty())
    faults.push_back(fmt::format("no call was made for \"{}\"", open_order));
  return faults;
}

Json step_json(const Step& step) {
  Json::Array results;
  for (const std::optional<Result>& result : step.results) {
    Json entry = step.reply.calls[results.size()];
    entry.set("status", !result ? "not_run" : result->failed ? "failed" : "done");
    entry.set("result", result ? result->value : Json());
    results.push_back(std::move(entry));
  }
  Json envelope = envelope_of(step.reply);
  envelope.set("results", std::move(results));
  return envelope;
}

}  // namespace

bool Transcript::succeeded() const {
  return (end == End::replied || end == End::declined || end == End::dry_run) &&
         faults_of(*this).empty();
}

std::string Transcript::text() const {
  const Reply& last = steps.back().reply;
  if (end == End::dry_run) return Json(last.calls).dump();
  if (const std::vector<std::string> faults = faults_of(*this); !faults.empty()) {
    std::string lines = fmt::format("{}", fmt::join(faults, "\n"));
    for (const Step& step : steps)
      for (std::size_t i = 0; i < step.results.size(); ++i)
        if (const std::optional<Result>& result = step.results[i]; result && !result->failed)
          lines += fmt::format("\nbut {} {} was carried out", name_of(step.reply.calls[i]),
                               step.reply.calls[i].at("arguments").dump());
    return lines;
  }
  if (end == End::max_steps) return "stopped at the most steps, before the model replied";
  if (end == End::error && steps.size() > 1) return "stopped by an error: " + last.error;
  if (end != End::replied) return "";
  if (last.succeeded() && !last.has_call_block && !last.prose.empty()) return last.prose;
  Json::Array results;
  for (const Step& step : steps)
    for (const std::optional<Result>& result : step.results) results.push_back(result->value);
  return results.empty() ? last.prose : text_of_results(results);
}

Json Transcript::json() const {
  constexpr std::string_view kEnds[] = {"replied",       "declined",  "dry_run", "withheld",
                                        "not_confirmed", "max_steps", "error"};
  Json::Array listed;
  for (const Step& step : steps) listed.push_back(step_json(step));
  return Json::Object{{"success", succeeded()},
                      {"end", kEnds[static_cast<std::size_t>(end)]},
                      {"reply", end == End::replied ? Json(text()) : Json()},
                      {"text", text()},
                      {"error", end == End::error ? Json(steps.back().reply.error) : Json()},
                      {"steps", std::move(listed)}};
}

const Json* Run::next_call() const {
  if (has_ended_ || transcript_.steps.empty()) return nullptr;
  const Json::Array& calls = transcript_.steps.back().reply.calls;
  return call_ < calls.size() ? &calls[call_] : nullptr;
}

void Run::take_result(std::optional<Result> result) {
  transcript_.steps.back().results[call_++] = std::move(result);
  move_to_next_call();
}

Conversation::Input Run::next_input() const {
  if (transcript_.steps.empty()) return {request_};
  Json::Array results;
  for (const std::optional<Result>& result : transcript_.steps.back().results)
    results.push_back(abridged(*result, shown_bytes_));
  return {Json(results).dump(), true};
}

void Run::take_reply(Reply reply) {
  // Results that do not fit are cut to a paragraph or two, and further if need be. Filling the
  // model's positions would leave no room for its tools.
  constexpr std::size_t kParagraph = 1024;
  constexpr std::size_t kLeastBytes = 16;
  const bool is_first = transcript_.steps.empty();
  if (!is_first && reply.failure == Failure::context_overflow && shown_bytes_ > kLeastBytes) {
    shown_bytes_ = std::min(shown_bytes_ / 2, kParagraph);
    return;
  }
  if (const std::size_t shown = std::exchange(shown_bytes_, SIZE_MAX); shown != SIZE_MAX)
    reply.warnings.push_back(fmt::format(
        "the results are too long for the model, which sees the first {} bytes of each", shown));

  Step& step = transcript_.steps.emplace_back(Step{std::move(reply)});
  options_.on_reply(step.reply, is_first);
  step.results.resize(step.reply.calls.size());
  if (is_first) recall_results(step);
  call_ = options_.dry_run ? step.results.size() : 0;
  move_to_next_call();
}

// If there is none, the step is over, and perhaps the run.
void Run::move_to_next_call() {
  const Step& step = transcript_.steps.back();
  while (call_ < step.results.size() && step.results[call_]) ++call_;
  if (call_ < step.results.size()) return;

  for (std::size_t i = 0; transcript_.steps.size() == 1 && i < step.results.size(); ++i)
    if (const std::optional<Result>& result = step.results[i])
      done_.push_back({step.reply.calls[i], *result});
  const std::optional<End> end = ending();
  has_ended_ = end.has_value();
  if (end) transcript_.end = *end;
  if (end == End::max_steps)
    options_.warn(
        fmt::format("stopped after {} steps, before the model replied", options_.max_steps));
}

// Moves results from `done_` to the step's calls. The model may word a call differently the second
// time, so one that has no exact match takes the result of any other call to its tool.
void Run::recall_results(Step& step) {
  for (const bool is_exact : {true, false}) {
    const auto key = [&](const Json& call) { return (is_exact ? call : call.at("name")).dump(); };
    for (std::size_t i = 0; i < step.results.size(); ++i) {
      const auto same = std::ranges::find(done_, key(step.reply.calls[i]),
                                          [&](const DoneCall& each) { return key(each.call); });
      if (step.results[i] || same == done_.end()) continue;
      options_.warn(fmt::format("{} {} was carried out before the question", name_of(same->call),
                                same->call.at("arguments").dump()));
      step.reply.calls[i] = std::move(same->call);
      step.results[i] = std::move(same->result);
      done_.erase(same);
    }
  }
}

std::optional<End> Run::ending() const {
  const Step& step = transcript_.steps.back();
  const bool is_first = transcript_.steps.size() == 1;
  const Reply& reply = step.reply;
  // Once all that was asked for is done, an answer that goes astray spoils nothing.
  const bool is_all_done = !is_first && !reply.was_refused() && reply.review.open_order.empty();
  if (!reply.succeeded()) return is_all_done ? End::replied : End::error;
  if (options_.dry_run && !reply.calls.empty()) return End::dry_run;
  // After a refusal the model gets no further turn, in which it might try another way.
  if (!std::ranges::all_of(step.results, [](const auto& result) { return result.has_value(); }))
    return End::not_confirmed;
  if (!reply.suppressed_calls.empty())
    return is_all_done && !reply.withholds_an_order() ? End::replied : End::withheld;
  if (reply.calls.empty()) return is_first && reply.has_call_block ? End::declined : End::replied;
  if (transcript_.steps.size() >= options_.max_steps) return End::max_steps;
  return std::nullopt;
}

}  // namespace needle::api
