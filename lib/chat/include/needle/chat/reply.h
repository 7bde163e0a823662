#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/error.h"
#include "needle/formats/json.h"
#include "needle/formats/text/vocabulary.h"
#include "needle/guard/guard.h"

namespace needle {

enum class Failure { none, truncated, malformed, context_overflow, bad_request, bad_model };

std::string_view to_string(Failure failure);
Failure failure_of(const Error& error);

struct LikelyToken {
  TokenId token;
  float logprob;
};

// All that is known about one answer.
struct Reply {
  // For a request that never reached the model.
  static Reply refusal(const Error& error);

  Failure failure = Failure::none;
  std::string error;  // one line, unless the failure is none

  bool has_call_block = false;  // declining is a call block with no calls
  Json::Array calls;            // each {"name", "arguments"}, and valid; empty on any failure
  Json::Array suppressed_calls;
  Json::Array withheld;   // why, for each of those
  Json::Array corrected;  // each value in `calls` that is not the model's
  Review review;          // the model's own calls, with what any level of the guard would do
  std::optional<Json::Array> explanation;
  std::optional<std::string> reasoning;
  std::string prose;  // what is neither reasoning nor the call block
  // If the answer follows results and ends the request, their text. The published models write no
  // prose, so this is what there is to tell the user.
  std::string results_text;
  std::optional<double> confidence;

  std::optional<Validation> validation;

  std::string text;  // the whole answer, markers included
  std::vector<TokenId> token_ids;
  std::vector<float> logprobs;
  std::optional<std::size_t> prompt_tokens;  // absent in a refusal
  bool ran_out_of_tokens = false;
  std::vector<std::string> tools_offered;
  std::vector<std::string> warnings;
  std::optional<double> prefill_tps;
  std::optional<double> decode_tps;
  std::vector<std::vector<LikelyToken>> top_logprobs;  // for each token, if they were asked for
  std::size_t cached_tokens = 0;                       // of the prompt, which were not read again

  bool succeeded() const { return failure == Failure::none; }
  // The model was given no chance to answer.
  bool was_refused() const { return failure >= Failure::context_overflow; }
  // Whether a call was withheld for more than being repeated or unasked.
  bool withholds_an_order() const;
  // What to tell the user, if anything.
  const std::string& said() const { return prose.empty() ? results_text : prose; }
};

// Results as a person would read them, each on a line. It is never empty.
std::string text_of_results(const Json::Array& results);

}  // namespace needle
