#include "eval_report.h"

#include "console.h"

namespace needle::cli {
namespace {

// The calls, or the error code of an answer that has none.
Json shown(const Outcome& outcome) {
  return outcome.failure == Failure::none ? Json(outcome.calls) : Json(to_string(outcome.failure));
}

Json entry(const EvalCases& cases, const Evaluation& evaluation, std::size_t i) {
  const EvalCase& item = cases.all()[i];
  Json entry = Json::Object{{"line", item.line},
                            {"id", item.id},
                            {"query", item.query},
                            {"expected", item.answers},
                            {"model", shown(evaluation.outcomes[i])}};
  if (!evaluation.against.empty()) entry.set("against", shown(evaluation.against[i]));
  return entry;
}

std::string entry_text(const Json& entry) {
  std::string text = fmt::format("line {}: {}\n", entry.at("line").as_integer(),
                                 printable(entry.at("query").as_string()));
  for (const char* key : {"expected", "model", "against"})
    if (const Json* answer = entry.find(key))
      text += fmt::format("  {:9} {}\n", key,
                          answer->is_string() ? answer->as_string() : answer->dump());
  return text;
}

}  // namespace

Json eval_report(const EvalCases& cases, const Evaluation& evaluation) {
  const std::size_t count = cases.all().size();
  const bool compares = !evaluation.against.empty();
  Json::Array wrong;
  Json::Array changes;
  for (std::size_t i = 0; i < count; ++i) {
    if (!evaluation.outcomes[i].is_correct) wrong.push_back(entry(cases, evaluation, i));
    if (compares && !evaluation.outcomes[i].is_same_as(evaluation.against[i]))
      changes.push_back(entry(cases, evaluation, i));
  }
  const auto if_compared = [&](Json value) { return compares ? std::move(value) : Json(); };
  const std::size_t correct = count_correct(evaluation.outcomes);
  return Json::Object{
      {"cases", count},
      {"correct", correct},
      {"changed", if_compared(changes.size())},
      {"kl", evaluation.kl},
      {"accuracy", static_cast<double>(correct) / static_cast<double>(count)},
      {"against_correct", if_compared(count_correct(evaluation.against))},
      {"skipped", cases.skipped().size()},
      {"wrong", wrong},
      {"changes", if_compared(changes)},
  };
}

std::string eval_report_text(const Json& report, const std::string& model,
                             const std::string& against) {
  const bool compares = !report.at("changes").is_null();
  std::string text;
  for (const Json& entry : report.at(compares ? "changes" : "wrong").as_array())
    text += entry_text(entry);
  if (!text.empty()) text += '\n';

  const double cases = report.at("cases").as_double();
  const auto total = [&](std::string_view label, std::string_view key, const std::string& name) {
    const double correct = report.at(key).as_double();
    return fmt::format("{:8} {:.0f} of {:.0f} correct ({:.1f}%), {}\n", label, correct, cases,
                       100 * correct / cases, printable(name));
  };
  text += total("model", "correct", model);
  if (!compares) return text;
  text += total("against", "against_correct", against);
  text += fmt::format("changed  {}\n", report.at("changed").as_integer());
  if (const Json& kl = report.at("kl"); !kl.is_null())
    text += fmt::format("mean KL  {:.3g} nats a token\n", kl.as_double());
  return text;
}

}  // namespace needle::cli
