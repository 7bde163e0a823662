// Reading the weights of a floating-point array.
#pragma once

#include <span>
#include <string_view>

#include "needle/formats/checkpoint/nd_array.h"
#include "needle/kernels/precision.h"

namespace needle {

kernels::Precision precision_of(const NdArray& array);

// Row-major. `out` holds array.size() values.
void read_floats(const NdArray& array, std::span<float> out);

// What a weight must fit to be stored.
enum class Range { f16, f32 };

// An Error that gives the index of the first value that is NaN or out of range.
void check_values(std::string_view name, const NdArray& array, Range range);

}  // namespace needle
