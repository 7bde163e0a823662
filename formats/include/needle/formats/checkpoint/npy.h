// NumPy's .npy files, for writing.
#pragma once

#include "needle/formats/bytes.h"
#include "needle/formats/shape.h"

namespace needle {

// What comes before the values of a row-major float32 array, which can then be streamed.
Bytes npy_header(const Shape& shape);

}  // namespace needle
