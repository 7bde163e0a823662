// The parts of `needle build` that run the model.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "needle/eval/evaluation.h"
#include "output/build_report.h"

namespace needle::cli {

// A file of cases, and how the archive that is being built would be asked them.
struct BuildCases {
  std::string name;
  std::vector<EvalCase> cases;
  EvalOptions options;
};

// --calibrate. It replaces the report's archive, which is `source` rounded to the nearest levels,
// if the calibrated one is nearer to `source` on a held-out tenth.
void calibrate_build(const Source& source, const BuildCases& data, std::size_t threads,
                     BuildReport& report);

// --fit. The report's archive is the smallest that reaches `least`, or else the most accurate.
struct Fit {
  BuildReport report;
  bool is_reached;
};
using Builder = std::function<BuildReport(const Source& source, const BitsMap& bits)>;
Fit fit_build(const Source& source, bool may_drop_layers, const Builder& build,
              const BuildCases& data, double least, std::size_t threads);

}  // namespace needle::cli
