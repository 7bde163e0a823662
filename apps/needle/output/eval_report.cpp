#include "output/eval_report.h"

#include <algorithm>

#include "needle/eval/breakdown.h"
#include "output/console.h"
#include "output/guard_report.h"
#include "output/tables.h"

namespace needle::cli {
namespace {

// The calls, or the error code of an answer that has none.
Json shown(const Outcome& outcome) {
  return outcome.failure == Failure::none ? Json(outcome.calls) : Json(to_string(outcome.failure));
}

Json entry(const EvalCases& cases, const Evaluation& evaluation, std::size_t i) {
  Json entry = outcome_entry(cases.all()[i], evaluation.outcomes[i]);
  if (!evaluation.against.empty()) entry.set("against", shown(evaluation.against[i]));
  return entry;
}

Json accuracies(const std::map<std::string, Accuracy>& by_name) {
  Json::Object members;
  for (const auto& [name, accuracy] : by_name)
    members.push_back(
        {name, Json::Object{{"correct", accuracy.correct}, {"total", accuracy.total}}});
  return members;
}

Json policies(const ErrorBreakdown& breakdown) {
  Json::Array rows;
  for (const auto& [guard, threshold, tally] : breakdown.policies)
    rows.emplace_back(Json::Object{{"guard", to_string(guard)},
                                   {"min_confidence", threshold},
                                   {"delivered", tally.delivered},
                                   {"correct", tally.correct},
                                   {"wrong_calls", tally.wrong_calls},
                                   {"wrong_refusals", tally.wrong_refusals}});
  return rows;
}

std::string accuracy_text(const Json& report) {
  Table table("lrr");
  table.add({"tool or argument", "correct", "of"});
  const auto add = [&](const std::string& name, const Json& accuracy) {
    table.add({name, accuracy.at("correct").dump(), accuracy.at("total").dump()});
  };
  for (const auto& [tool, accuracy] : report.at("by_tool").as_object()) {
    add(tool, accuracy);
    for (const auto& [path, inner] : report.at("by_argument").as_object())
      if (path.starts_with(tool + ".")) add("  " + path.substr(tool.size() + 1), inner);
  }
  return table.text();
}

std::string policies_text(const Json& report) {
  Table table("lrrrrr");
  table.add({"guard", "min-confidence", "delivered", "correct", "wrong calls", "wrong refusals"});
  for (const Json& row : report.at("policies").as_array()) {
    std::vector<std::string> cells;
    for (const auto& [key, value] : row.as_object())
      cells.push_back(value.is_string() ? value.as_string() : value.dump());
    table.add(cells);
  }
  return table.text();
}

}  // namespace

Json outcome_entry(const EvalCase& item, const Outcome& outcome) {
  Json entry = Json::Object{{"line", item.line},
                            {"id", item.id},
                            {"query", item.query},
                            {"expected", item.answers},
                            {"model", shown(outcome)},
                            {"confidence", outcome.confidence},
                            {"withheld", outcome.withheld},
                            {"corrected", outcome.corrected}};
  if (item.previous) entry.set("turn", item.turn());
  return entry;
}

std::string entry_text(const Json& entry) {
  std::string text =
      fmt::format("line {}{}: {}\n", entry.at("line").as_integer(),
                  entry.find("turn") != nullptr ? ", turn " + entry.at("turn").dump() : "",
                  printable(entry.at("query").as_string()));
  for (const char* key : {"expected", "model", "against"})
    if (const Json* answer = entry.find(key))
      text += fmt::format("  {:9} {}\n", key,
                          answer->is_string() ? answer->as_string() : answer->dump());
  if (const Json* confidence = entry.given("confidence"))
    text += fmt::format("  confidence {:.4g}\n", confidence->as_double());
  for (const Json& each : entry.at("withheld").as_array())
    text += fmt::format("  {}\n", printable(each.at("message").as_string()));
  for (const Json& each : entry.at("corrected").as_array())
    text += fmt::format("  {}\n", printable(correction_text(each)));
  return text;
}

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
  const Score score(cases.all(), evaluation.outcomes);
  const ErrorBreakdown breakdown(cases.all(), evaluation.outcomes);
  return Json::Object{
      {"cases", score.lines},
      {"correct", score.correct},
      {"changed", if_compared(changes.size())},
      {"kl", evaluation.kl},
      {"accuracy", score.accuracy()},
      {"against_correct", compares ? Json(Score(cases.all(), evaluation.against).correct) : Json()},
      {"skipped", cases.skipped()},
      {"results", score.results},
      {"replies", score.replies},
      {"wrong", wrong},
      {"changes", if_compared(changes)},
      {"wrong_calls", breakdown.tally.wrong_calls},
      {"wrong_refusals", breakdown.tally.wrong_refusals},
      {"failures", breakdown.tally.failures},
      {"by_tool", accuracies(breakdown.by_tool)},
      {"by_argument", accuracies(breakdown.by_argument)},
      {"policies", policies(breakdown)},
  };
}

// The tools with the most mistakes come first. Any beyond the first 40 share a row and a column.
Plot eval_plot(const EvalCases& cases, const Evaluation& evaluation) {
  constexpr std::size_t kMostTools = 40;
  const ErrorBreakdown breakdown(cases.all(), evaluation.outcomes);
  std::map<std::string, std::size_t> mistakes;
  for (const auto& [tools, count] : breakdown.confusion)
    for (const std::string& name : {tools.first, tools.second})
      if (!name.empty()) mistakes[name] += tools.first != tools.second ? count : 0;
  std::vector<std::string> names;
  names.reserve(mistakes.size());
  for (const auto& [name, count] : mistakes) names.push_back(name);
  std::ranges::stable_sort(names, std::greater(),
                           [&](const std::string& name) { return mistakes.at(name); });
  if (names.size() > kMostTools) {
    names.resize(kMostTools);
    names.emplace_back("(any other)");
  }
  names.emplace_back("(no call)");

  const auto place = [&](const std::string& name) {
    const auto found = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    return name.empty() ? names.size() - 1 : std::min(found, kMostTools);
  };
  Plot::Grid grid{"expected", "called", names, names};
  grid.cells.resize(names.size() * names.size());
  for (const auto& [tools, count] : breakdown.confusion) {
    std::optional<Plot::Datum>& cell =
        grid.cells[place(tools.first) * names.size() + place(tools.second)];
    const double sum = (cell ? cell->value : 0) + static_cast<double>(count);
    cell = {sum, fmt::format("{:.0f}", sum)};
  }
  Plot plot;
  plot.add_grid("Which tool was taken for which", grid);
  return plot;
}

std::string eval_report_text(const Json& report, const std::string& model,
                             const std::string& against) {
  const bool compares = !report.at("changes").is_null();
  std::string text;
  for (const Json& entry : report.at(compares ? "changes" : "wrong").as_array())
    text += entry_text(entry);
  if (!text.empty()) text += '\n';
  if (!compares)
    text += fmt::format(
        "{}\n{}\nreplies  after {} of {} results\nwrong    {} calls, {} refusals, {} failures\n",
        accuracy_text(report), policies_text(report), report.at("replies").dump(),
        report.at("results").dump(), report.at("wrong_calls").dump(),
        report.at("wrong_refusals").dump(), report.at("failures").dump());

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
