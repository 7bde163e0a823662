#pragma once

#include "needle/formats/checkpoint/tensor_file.h"

namespace needle {

// Fills in the arrays and metadata from `file.content`. The format's metadata values are all
// strings; one that spells JSON is read as that.
void read_safetensors(TensorFile& file);

}  // namespace needle
