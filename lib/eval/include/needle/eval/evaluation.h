// A model's answers to a list of cases, against the right ones and against another model's.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "needle/chat/conversation.h"
#include "needle/eval/cases.h"
#include "needle/formats/json.h"

namespace needle {

struct EvalOptions {
  DecodeOptions decoding;
  std::function<ToolboxOptions(const ToolList& tools)> toolbox_options;
  std::function<void(double fraction)> on_progress;
  // Where a line ends with calls, the model is also given a result, to see whether it then stops.
  bool tries_a_result = false;
};

inline Conversation::Input input_of(const EvalCase& item) {
  return {item.query, item.follows_results};
}

// The turn after `item`, in which each of its calls has succeeded. It has no answer yet. `choice`
// picks one of the ways in which tools say so.
EvalCase turn_after(const EvalCase& item, std::size_t choice);

// A new one, with the case's tools, system text and earlier turns. Tools that cannot be compiled
// are an Error that names its line.
std::shared_ptr<Conversation> conversation_for(Engine& engine, const EvalCase& item,
                                               const EvalOptions& options, ToolCache& cache);

// Answers the cases in batches, and so in any order. Each conversation is as it was before
// the answer, unless `options.tries_a_result`. Then `on_sequel` gets each answer to such a result.
using OnAnswer = std::function<void(std::size_t index, Conversation& conversation, Reply reply)>;
void answer_all(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                const OnAnswer& on_answer, const OnAnswer& on_sequel = {});

// Whether an answer to results is whole, and has no call of the model's, not even a withheld one.
inline bool ends_request(const Reply& reply) {
  return reply.succeeded() && reply.review.calls.empty();
}

// What a model made of one case.
struct Outcome {
  Failure failure = Failure::none;
  Json::Array calls;
  bool is_correct = false;  // a failure never is, even where the right answer is to decline

  std::optional<double> confidence;
  Review review;
  Json::Array withheld;
  Json::Array corrected;
  // Whether the model ended the request, if it was given results that call for nothing more.
  std::optional<bool> replies;

  bool is_same_as(const Outcome& other) const;
};

struct Evaluation {
  // A warning or a refusal, which many cases may share.
  struct Remark {
    std::string text;
    std::size_t first_line;
    std::size_t count;
  };

  std::vector<Outcome> outcomes;  // by case
  std::vector<Outcome> against;   // the same, or empty with no other model
  std::optional<double> kl;       // KL(against || model) a token, along the former's answers
  std::vector<Remark> remarks;    // by first line
};

struct Score {
  // A line is correct if each of its turns is.
  Score(std::span<const EvalCase> cases, std::span<const Outcome> outcomes);

  double accuracy() const { return static_cast<double>(correct) / static_cast<double>(lines); }

  std::size_t lines = 0;
  std::size_t correct = 0;
  std::size_t results = 0;  // given to the model, after which it should stop
  std::size_t replies = 0;  // after which it did
};

// A model to compare with, and how it is asked.
struct Rival {
  Engine& engine;
  const EvalOptions& options;
  std::optional<std::string> system;  // in place of the usual one, for cases with none of their own
};

// `against` may be null, and if its tokens are not the model's there is no KL. A case whose tools
// cannot be compiled is an Error that names its line.
Evaluation evaluate(Engine& model, const Rival* against, std::span<const EvalCase> cases,
                    const EvalOptions& options);

// Whether two lists hold the same calls, as upstream's harness has it. The order of calls and of
// keys is ignored, and so is the case of names and string values; 1.0 equals 1.
// Beyond that, accents may be composed or not, and a key whose value is null counts as absent.
bool same_calls(const Json::Array& a, const Json::Array& b);

// The same for two calls, or two values inside them.
bool same_value(const Json& a, const Json& b);

}  // namespace needle
