// Sorts a pickled dictionary into arrays, which are under "params" or "lora", and metadata.
#pragma once

#include "needle/formats/checkpoint/tensor_file.h"

namespace needle::pickle {

// Each fills in the arrays and metadata from `file.content`.
void read_plain(TensorFile& file);
void read_torch(TensorFile& file);

}  // namespace needle::pickle
