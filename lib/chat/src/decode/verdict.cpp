#include "decode/verdict.h"

#include <algorithm>
#include <cmath>

#include "decode/explanation.h"
#include "needle/formats/text/ascii.h"
#include "needle/formats/text/unicode.h"
#include "needle/grammar/validator.h"

namespace needle::chat {
namespace {

std::optional<double> confidence_of(const DecodeTask& task) {
  const std::optional<double> certainty = task.decoder().certainty();
  const model::HeadPools* head = task.sequence().head(HeadKind::confidence);
  if (!certainty || head == nullptr) return certainty;
  return std::min(*certainty, 1 / (1 + std::exp(-double{head->output().front()})));
}

void set_failure(Reply& reply, Failure failure, std::string error) {
  reply.failure = failure;
  reply.error = std::move(error);
}

void take_calls(const Decoder& decoder, const Offer& offer, Reply& reply) {
  if (decoder.end() == Decoder::End::out_of_tokens && !decoder.call_is_closed())
    return set_failure(
        reply, Failure::truncated,
        fmt::format("{} truncated: token budget exhausted after {} tokens",
                    reply.has_call_block ? "tool call" : "answer", decoder.tokens().size()));
  if (!decoder.call_text()) return;
  if (!decoder.call_is_closed())
    return set_failure(reply, Failure::malformed, "malformed tool call: it has no </tool_call>");
  try {
    Json calls = Json::parse(*decoder.call_text());
    offer.restore(calls);
    if (const std::optional<Violation> violation = validate_calls(calls, offer.tools))
      throw Error(violation->message);
    reply.calls = std::move(calls.as_array());
  } catch (const Error& error) {
    set_failure(reply, Failure::malformed, fmt::format("malformed tool call: {}", error.what()));
  }
}

void guard_calls(const LanguageModel& model, const DecodeTask& task, const Question& question,
                 Reply& reply) {
  const DecodeOptions& options = question.options;
  const Explanation explanation(model.tokenizer(), task.decoder(), reply.calls);
  if (options.explain) reply.explanation = explanation.json();
  const std::string reasoning = reply.reasoning.value_or("");
  Evidence evidence = question.evidence;
  evidence.reasoning = reasoning;
  evidence.overrules = explanation.overrules();
  evidence.confidence = reply.confidence;
  evidence.has_floor =
      model.geometry().generation == 3 && task.sequence().head(HeadKind::confidence) != nullptr;
  evidence.min_confidence = options.min_confidence;
  evidence.triggered = question.offer->triggered;
  reply.review = review_calls(reply.calls, question.offer->tools, evidence);
  reply.validation = reply.review.validation(options.guard);
  reply.calls = reply.review.delivered(options.guard);
  reply.suppressed_calls = reply.review.suppressed(options.guard);
  reply.withheld = reply.review.withheld(options.guard);
  reply.corrected = reply.review.corrected(options.guard);
}

}  // namespace

Reply judge(const LanguageModel& model, const DecodeTask& task, const Question& question) {
  const Decoder& decoder = task.decoder();
  Reply reply{.prose = repair_utf8(trimmed(decoder.prose())),
              .confidence = confidence_of(task),
              .text = repair_utf8(model.tokenizer().decode(decoder.tokens(), false)),
              .token_ids = {decoder.tokens().begin(), decoder.tokens().end()},
              .logprobs = {decoder.logprobs().begin(), decoder.logprobs().end()},
              .prompt_tokens = task.prompt_length(),
              .ran_out_of_tokens = decoder.end() == Decoder::End::out_of_tokens,
              .top_logprobs = decoder.top_logprobs()};
  if (!reply.top_logprobs.empty())
    reply.top_logprobs.resize(reply.token_ids.size());  // not the end's
  if (decoder.end() == Decoder::End::fault)
    set_failure(reply, failure_of(decoder.fault()), decoder.fault().what());
  if (question.offer == nullptr) return reply;

  reply.has_call_block = decoder.call_text() || (question.expects_call && reply.ran_out_of_tokens);
  if (decoder.reasoning()) reply.reasoning = repair_utf8(trimmed(*decoder.reasoning()));
  for (const Tool& tool : question.offer->tools) reply.tools_offered.push_back(tool.name);
  if (decoder.repeated_a_call())
    reply.warnings.emplace_back(
        "a call repeated an earlier one; it was dropped, and ended the list");
  if (decoder.reasoning_looped())
    reply.warnings.emplace_back("the reasoning began to repeat itself, and was closed early");
  if (question.evidence.request_was_cut)
    reply.warnings.emplace_back(
        "the start of the request had left the model's window, so the answer may not follow it");
  if (reply.succeeded()) take_calls(decoder, *question.offer, reply);
  guard_calls(model, task, question, reply);
  return reply;
}

}  // namespace needle::chat

namespace needle {

std::string_view to_string(Failure failure) {
  constexpr std::string_view kNames[] = {
      "none", "truncated", "malformed", "context_overflow", "bad_request", "bad_model"};
  return kNames[static_cast<std::size_t>(failure)];
}

Failure failure_of(const Error& error) {
  switch (error.kind()) {
    case Error::Kind::context_overflow:
      return Failure::context_overflow;
    case Error::Kind::bad_model:
      return Failure::bad_model;
    default:
      return Failure::bad_request;
  }
}

bool Reply::withholds_an_order() const {
  return std::ranges::any_of(withheld, [](const Json& each) {
    const std::string& reason = each.at("reason").as_string();
    return reason != "repeated" && reason != "unasked";
  });
}

std::string text_of_results(const Json::Array& results) {
  std::string text;
  for (const Json& result : results) {
    const std::string line = result.is_string() ? result.as_string() : result.dump();
    if (result.is_null() || line.empty()) continue;
    text += (text.empty() ? "" : "\n") + line;
  }
  return text.empty() ? "Done." : text;
}

Reply Reply::refusal(const Error& error) {
  return {.failure = failure_of(error), .error = error.what()};
}

}  // namespace needle
