#include "needle/chat/reply.h"

#include <cmath>

#include "needle/chat/prompt/prompt.h"
#include "needle/kernels/processors.h"

namespace needle {

std::string_view to_string(Failure failure) {
  constexpr std::string_view kNames[] = {"none", "truncated", "malformed", "context_overflow",
                                         "bad_request"};
  return kNames[static_cast<std::size_t>(failure)];
}

Reply Reply::refusal(const Error& error) {
  const bool overflow = dynamic_cast<const chat::ContextOverflow*>(&error) != nullptr;
  return {.failure = overflow ? Failure::context_overflow : Failure::bad_request,
          .error = error.what()};
}

Json Reply::envelope() const {
  const auto on_failure = [this](std::string_view value) {
    return succeeded() ? Json() : Json(value);
  };
  const auto rate = [](std::optional<double> value) { return value ? rounded(*value, 1) : Json(); };
  Json envelope = Json::Object{
      {"type", has_call_block ? "call" : "respond"},
      {"success", succeeded()},
      {"error", on_failure(error)},
      {"error_code", on_failure(to_string(failure))},
      {"reason", on_failure("runtime_failure")},
      {"function_calls", calls},
      {"suppressed_calls", suppressed_calls},
      {"reasoning", reasoning},
      {"confidence", confidence},
      {"prefill_tps", rate(prefill_tps)},
      {"decode_tps", rate(decode_tps)},
      {"peak_ram_mb", rounded(peak_ram_mb(), 1)},
      {"validation", validation ? validation->json() : Json()},
      {"text", text},
      {"token_ids", token_ids},
      {"logprobs", logprobs},
      {"prompt_tokens", prompt_tokens},
      {"finish_reason", prompt_tokens ? Json(ran_out_of_tokens ? "length" : "stop") : Json()},
      {"tools_offered", tools_offered},
      {"warnings", warnings},
      {"withheld", withheld},
      {"corrected", corrected},
  };
  if (explanation) envelope.set("explanation", *explanation);
  return envelope;
}

Json rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

double peak_ram_mb() { return static_cast<double>(kernels::peak_resident_bytes()) / (1 << 20); }

}  // namespace needle
