// The checks that opening a file leaves out. They find values that no writer would store.
#pragma once

#include "needle/formats/archive.h"
#include "needle/formats/checkpoint/tensor_file.h"

namespace needle {

// Each throws an Error for the first fault.
void verify(const Archive& archive);
void verify(const TensorFile& file);

}  // namespace needle
