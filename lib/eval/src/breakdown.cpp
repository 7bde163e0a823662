#include "needle/eval/breakdown.h"

#include <algorithm>
#include <set>

#include "needle/eval/evaluation.h"

namespace needle {
namespace {

constexpr double kThresholds[] = {0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99};

void count(const EvalCase& item, Failure failure, const Json::Array& calls, Tally& tally) {
  if (!calls.empty()) ++tally.delivered;
  if (failure != Failure::none)
    ++tally.failures;
  else if (same_calls(calls, item.answers))
    ++tally.correct;
  else
    ++(calls.empty() ? tally.wrong_refusals : tally.wrong_calls);
}

void count(bool is_correct, Accuracy& accuracy) {
  ++accuracy.total;
  accuracy.correct += is_correct ? 1 : 0;
}

std::string name_of(const Json& call) { return call.at("name").as_string(); }

void count_arguments(const Json& expected, const Json& made,
                     std::map<std::string, Accuracy>& by_argument) {
  const Json* sides[] = {&expected.at("arguments"), &made.at("arguments")};
  std::set<std::string> keys;
  for (const Json* side : sides)
    for (const auto& [key, value] : side->as_object())
      if (!value.is_null()) keys.insert(key);
  for (const std::string& key : keys) {
    const Json* wanted = sides[0]->find(key);
    const Json* given = sides[1]->find(key);
    count(wanted != nullptr && given != nullptr && same_value(*wanted, *given),
          by_argument[name_of(expected) + "." + key]);
  }
}

// Each expected call is paired with one that equals it, or else with any to the same tool.
void count_calls(Json::Array expected, Json::Array made, ErrorBreakdown& out) {
  if (expected.empty() && made.empty()) ++out.confusion[{}];
  for (const bool is_exact : {true, false}) {
    std::erase_if(expected, [&](const Json& wanted) {
      const auto partner = std::ranges::find_if(made, [&](const Json& call) {
        return is_exact ? same_value(wanted, call) : same_value(wanted.at("name"), call.at("name"));
      });
      if (partner != made.end() || !is_exact) count(is_exact, out.by_tool[name_of(wanted)]);
      if (partner == made.end()) return false;
      count_arguments(wanted, *partner, out.by_argument);
      ++out.confusion[{name_of(wanted), name_of(wanted)}];
      made.erase(partner);
      return true;
    });
  }
  for (std::size_t i = 0; i < std::max(expected.size(), made.size()); ++i)
    ++out.confusion[{i < expected.size() ? name_of(expected[i]) : "",
                     i < made.size() ? name_of(made[i]) : ""}];
}

}  // namespace

ErrorBreakdown::ErrorBreakdown(std::span<const EvalCase> cases, std::span<const Outcome> outcomes) {
  for (const Guard guard : {Guard::off, Guard::on, Guard::strict})
    for (const double threshold : kThresholds) policies.push_back({guard, threshold});
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Outcome& outcome = outcomes[i];
    count(cases[i], outcome.failure, outcome.calls, tally);
    count_calls(cases[i].answers, outcome.calls, *this);
    Review review = outcome.review;
    review.too_unsure.reset();  // each policy has its own threshold
    for (Policy& policy : policies) {
      const bool is_sure = outcome.confidence.value_or(1) >= policy.min_confidence;
      count(cases[i], outcome.failure, is_sure ? review.delivered(policy.guard) : Json::Array(),
            policy.tally);
    }
  }
}

}  // namespace needle
