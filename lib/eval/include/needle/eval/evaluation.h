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
};

// A new one, with the case's tools and system text. Tools that cannot be compiled are an Error that
// names its line.
std::shared_ptr<Conversation> conversation_for(Engine& engine, const EvalCase& item,
                                               const EvalOptions& options, ToolCache& cache);

// Answers the cases in batches, and so in any order. Each conversation has no turns again.
using OnAnswer = std::function<void(std::size_t index, Conversation& conversation, Reply reply)>;
void answer_all(Engine& engine, std::span<const EvalCase> cases, const EvalOptions& options,
                const OnAnswer& on_answer);

// What a model made of one case.
struct Outcome {
  Failure failure = Failure::none;
  Json::Array calls;
  bool is_correct = false;  // a failure never is, even where the right answer is to decline

  std::optional<double> confidence;
  Review review;
  Json::Array withheld;
  Json::Array corrected;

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

std::size_t count_correct(std::span<const Outcome> outcomes);

// `against` may be null, and if its tokens are not the model's there is no KL. A case whose tools
// cannot be compiled is an Error that names its line.
Evaluation evaluate(Engine& model, Engine* against, std::span<const EvalCase> cases,
                    const EvalOptions& options);

// Whether two lists hold the same calls, as upstream's harness has it. The order of calls and of
// keys is ignored, and so is the case of names and string values; 1.0 equals 1.
// Beyond that, accents may be composed or not, and a key whose value is null counts as absent.
bool same_calls(const Json::Array& a, const Json::Array& b);

// The same for two calls, or two values inside them.
bool same_value(const Json& a, const Json& b);

}  // namespace needle
