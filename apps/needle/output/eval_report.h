// What `needle eval` prints.
#pragma once

#include <string>

#include "needle/eval/evaluation.h"
#include "output/plot.h"

namespace needle::cli {

// One answer beside the expected one, and the same as lines of text.
Json outcome_entry(const EvalCase& item, const Outcome& outcome);
std::string entry_text(const Json& entry);

Json eval_report(const EvalCases& cases, const Evaluation& evaluation);

Plot eval_plot(const EvalCases& cases, const Evaluation& evaluation);

// The wrong answers, or with two models those that changed, and then the totals.
std::string eval_report_text(const Json& report, const std::string& model,
                             const std::string& against);

}  // namespace needle::cli
