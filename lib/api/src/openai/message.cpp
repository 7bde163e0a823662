#include "openai/message.h"

#include <mutex>
#include <random>

#include "needle/api/envelope.h"
#include "needle/formats/text/unicode.h"

namespace needle::api {
namespace {

Json logprob_entry(const LanguageModel& model, LikelyToken likely) {
  const std::string_view text = model.tokenizer().bytes(likely.token);
  Json::Array bytes;
  for (const char byte : text) bytes.emplace_back(int{static_cast<unsigned char>(byte)});
  return Json::Object{
      {"token", repair_utf8(text)}, {"logprob", likely.logprob}, {"bytes", std::move(bytes)}};
}

}  // namespace

Message::Message(const ChatRequest& request, const Reply& reply)
    : content(reply.prose),
      is_cut_short(reply.failure == Failure::truncated),
      report(Json::Object{}) {
  std::vector<const Json*> formatted;
  for (const Json& call : reply.calls) {
    if (call.at("name").as_string() == request.format_tool)
      formatted.push_back(&call.at("arguments"));
    else
      calls.push_back(call);
  }
  const bool gives_format = calls.empty() && !formatted.empty();
  if (gives_format) content = formatted.front()->dump();
  if (content.empty() && calls.empty() && !is_cut_short) {
    if (request.format_tool)
      refusal = request.decline_text.empty() ? kUsualDeclineText : request.decline_text;
    else if (reply.results_text.empty())
      content = request.decline_text;
    else if (request.decoding.stop.empty())
      content = reply.results_text;
  }

  const Json envelope = envelope_of(reply);
  Json warnings = envelope.at("warnings");
  if (formatted.size() > (gives_format ? 1U : 0U))
    warnings.as_array().emplace_back(
        "an object in the response format came with other calls, and was dropped");
  for (const char* key :
       {"confidence", "validation", "suppressed_calls", "withheld", "corrected", "tools_offered"})
    report.set(key, envelope.at(key));
  if (reply.explanation) report.set("explanation", *reply.explanation);
  report.set("warnings", std::move(warnings));
}

Json::Array logprobs_of(const Reply& reply, const LanguageModel& model) {
  Json::Array entries;
  for (std::size_t i = 0; i < reply.logprobs.size(); ++i) {
    Json::Array top;
    if (i < reply.top_logprobs.size())
      for (const LikelyToken& likely : reply.top_logprobs[i])
        top.push_back(logprob_entry(model, likely));
    entries.push_back(logprob_entry(model, {reply.token_ids[i], reply.logprobs[i]}));
    entries.back().set("top_logprobs", std::move(top));
  }
  return entries;
}

std::string new_id(std::string_view prefix) {
  static std::mutex mutex;
  static std::mt19937_64 random(std::random_device{}());
  const std::lock_guard lock(mutex);
  return fmt::format("{}{:016x}", prefix, random());
}

std::string Trimmer::pass(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  held_ += text;
  if (!has_started_) held_.erase(0, held_.find_first_not_of(kSpace));
  std::string ready = held_.substr(0, held_.find_last_not_of(kSpace) + 1);
  held_.erase(0, ready.size());
  has_started_ = has_started_ || !ready.empty();
  return ready;
}

}  // namespace needle::api
