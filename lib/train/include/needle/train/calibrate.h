// Building an archive with the help of requests: for less error, or for fewer bytes.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "needle/export/build.h"
#include "needle/train/examples.h"

namespace needle::train {

// The most tokens that are worth calibrating on. Each takes 24 KiB at the published size.
inline constexpr std::size_t kMostCalibrationTokens = 24'576;

// Rounds the matrices of `exact` again, layer by layer, into a copy of `nearest`. The first is
// unquantised, and the second is the same model as build_archive() gives it. The heads stay as they
// are. The result is the same on any number of threads; 0 is one for each processor.
Archive calibrate(const Archive& exact, const Archive& nearest, const Dataset& data,
                  std::size_t threads, const std::function<void(double fraction)>& progress);

// A file of cases, and how the archive that is being built would be asked them.
struct BuildCases {
  std::string name;
  std::vector<EvalCase> cases;
  EvalOptions options;
};

// How the two ways of rounding did on requests that were held out.
struct Calibration {
  struct Score {
    double kl;
    std::size_t correct;
  };

  std::size_t requests;
  std::size_t held_out;
  Score nearest;
  Score calibrated;

  bool is_kept() const { return calibrated.kl < nearest.kl; }
};

// The build's archive is `source` rounded to the nearest levels. This replaces it, if the
// calibrated one is nearer to `source` on a held-out tenth.
Calibration calibrate_build(const Source& source, const BuildCases& data, std::size_t threads,
                            Build& build, const std::function<void(double fraction)>& progress);

// One width and depth, and what it scored.
struct Attempt {
  std::string bits;
  std::size_t layers;
  std::size_t bytes;
  std::size_t correct;
  double accuracy;
  bool is_best;  // so far: the smallest that is accurate enough, or else the most accurate
};

// Looks for the smallest archive with an accuracy of `least`. `build` makes each, which
// `on_attempt` then hears of.
void fit(const Source& source, bool may_drop_layers, const BuildCases& data, double least,
         std::size_t threads,
         const std::function<Archive(const Source& source, const BitsMap& bits)>& build,
         const std::function<void(const Attempt& attempt)>& on_attempt);

}  // namespace needle::train
