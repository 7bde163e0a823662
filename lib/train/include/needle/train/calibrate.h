// Less error in the same format, by rounding for the inputs that the model will really meet.
#pragma once

#include <cstddef>
#include <functional>

#include "needle/formats/archive.h"
#include "needle/train/examples.h"

namespace needle::train {

// The most tokens that are worth calibrating on. Each takes 24 KiB at the published size.
inline constexpr std::size_t kMostCalibrationTokens = 24'576;

// Rounds the matrices of `exact` again, layer by layer, into a copy of `nearest`. The first is
// unquantised, and the second is the same model as build_archive() gives it. The heads stay as they
// are. The result is the same on any number of threads; 0 is one for each processor.
Archive calibrate(const Archive& exact, const Archive& nearest, const Dataset& data,
                  std::size_t threads, const std::function<void(double fraction)>& progress);

}  // namespace needle::train
