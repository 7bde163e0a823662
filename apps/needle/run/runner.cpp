#include "run/runner.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "needle/formats/text/unicode.h"

namespace needle::cli {
namespace {

// Puts a note in place of the longest of the results. Returns false if that would not be shorter.
bool drop_longest_result(const RunStep& step, Json::Array& results) {
  const auto size = [](const Json& result) { return result.dump().size(); };
  const auto longest = std::ranges::max_element(results, {}, size);
  const auto index = static_cast<std::size_t>(longest - results.begin());
  const bool failed = step.results[index].value_or(act::Result()).failed;
  const Json note =
      failed ? act::Result::failure("the call failed, with a message too long to show").value
             : Json("the call was made, but its result is too long to show");
  if (size(*longest) <= size(note)) return false;
  spdlog::warn("{}: its result of {} bytes is too long for the model, which is told so instead",
               step.reply.calls[index].at("name").as_string(), size(*longest));
  *longest = note;
  return true;
}

std::string abridged(const std::string& text) {
  constexpr std::size_t kMostBytes = 500;
  if (text.size() <= kMostBytes) return text;
  const std::size_t kept = valid_utf8_length(std::string_view(text).substr(0, kMostBytes));
  return fmt::format("{}... ({} more bytes, which --json has)", text.substr(0, kept),
                     text.size() - kept);
}

void log_result(const Json& call, const act::Result& result) {
  const std::string& name = call.at("name").as_string();
  if (result.failed)
    spdlog::warn("{} failed: {}", name, abridged(result.value.at("error").as_string()));
  else
    spdlog::debug("{} gave {}", name, result.value.dump());
}

// Moves results from `done` to the step's calls. The model may word a call differently the second
// time, so one that has no exact match takes the result of any other call to its tool.
void recall_results(std::vector<DoneCall>& done, RunStep& step) {
  for (const bool is_exact : {true, false}) {
    const auto key = [&](const Json& call) { return (is_exact ? call : call.at("name")).dump(); };
    for (std::size_t i = 0; i < step.results.size(); ++i) {
      const auto same = std::ranges::find(done, key(step.reply.calls[i]),
                                          [&](const DoneCall& each) { return key(each.call); });
      if (step.results[i] || same == done.end()) continue;
      spdlog::info("{} {} was carried out before the question", same->call.at("name").as_string(),
                   same->call.at("arguments").dump());
      step.reply.calls[i] = std::move(same->call);
      step.results[i] = std::move(same->result);
      done.erase(same);
    }
  }
}

}  // namespace

Transcript Runner::run(Conversation& conversation, const std::string& request,
                       std::vector<DoneCall>& done) const {
  Transcript transcript;
  std::vector<RunStep>& steps = transcript.steps;
  while (steps.size() < max_steps) {
    Reply reply = steps.empty() ? conversation.answer({request}, generator.decoding)
                                : read_results(conversation, steps.back());
    if (steps.empty()) generator.add_warnings(generator.toolbox.get(), reply);
    log_reply(reply, !reply.succeeded(), !json);
    RunStep& step = steps.emplace_back(RunStep{std::move(reply)});
    step.results.resize(step.reply.calls.size());
    const bool is_first = steps.size() == 1;
    if (is_first) recall_results(done, step);
    const std::optional<RunEnd> end = act_on(step, is_first);
    for (std::size_t i = 0; is_first && i < step.results.size(); ++i)
      if (const std::optional<act::Result>& result = step.results[i])
        done.push_back({step.reply.calls[i], *result});
    if (end) {
      transcript.end = *end;
      if (*end == RunEnd::declined) spdlog::info("the model found no tool for this request");
      return transcript;
    }
  }
  spdlog::warn("stopped at --max-steps {}, before the model replied", max_steps);
  transcript.end = RunEnd::max_steps;
  return transcript;
}

Reply Runner::read_results(Conversation& conversation, const RunStep& step) const {
  Json::Array results;
  for (const std::optional<act::Result>& result : step.results)
    results.push_back(result ? result->value : Json());
  for (;;) {
    Reply reply = conversation.answer({Json(results).dump(), true}, generator.decoding);
    if (reply.failure != Failure::context_overflow || !drop_longest_result(step, results))
      return reply;
  }
}

std::optional<RunEnd> Runner::act_on(RunStep& step, bool is_first) const {
  const Reply& reply = step.reply;
  if (!reply.succeeded()) return RunEnd::error;
  if (dry_run && !reply.calls.empty()) return RunEnd::dry_run;

  bool all_confirmed = true;
  for (std::size_t i = 0; i < reply.calls.size(); ++i) {
    const Json& call = reply.calls[i];
    if (step.results[i]) continue;
    if (confirmer != nullptr && !confirmer->allows(call)) {
      all_confirmed = false;
      continue;
    }
    spdlog::info("calling {} {}", call.at("name").as_string(), call.at("arguments").dump());
    log_result(call, step.results[i].emplace(dispatcher.carry_out(call)));
  }
  // After a refusal the model gets no further turn, in which it might try another way.
  if (!all_confirmed) return RunEnd::not_confirmed;
  if (!reply.suppressed_calls.empty()) return RunEnd::withheld;
  if (!reply.calls.empty()) return std::nullopt;
  return is_first && reply.has_call_block ? RunEnd::declined : RunEnd::replied;
}

}  // namespace needle::cli
