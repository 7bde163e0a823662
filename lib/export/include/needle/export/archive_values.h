// An archive's tensors as floats, which are the same on every processor.
#pragma once

#include "needle/formats/archive.h"
#include "needle/formats/checkpoint/nd_array.h"

namespace needle {

// The values that the model computes with. Those of a tensor that is not packed are a view of the
// archive, which must outlive them.
NdArray values_of(const Archive& archive, const Tensor& tensor);

// Weights that round back to this matrix. Its plain values would not: a group's levels are
// shorter than 1, by 6% at 2 bits, so each rounding would shrink it. So each group gets its norm.
NdArray unrounded(const Archive& archive, const Tensor& matrix);

// The widths of its matrices, as a bits map. Empty if no map describes them.
std::string describe_widths(const Archive& archive);

// The length of the difference between two tensors of one shape, over the length of the second.
double relative_difference(const NdArray& values, const NdArray& reference);

}  // namespace needle
