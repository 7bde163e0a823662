#pragma once

#include "needle/export/source.h"
#include "needle/formats/archive.h"

namespace needle {

// The model in memory, with every tensor as float32 (Archive::Weights::float32), to run a
// checkpoint as it was trained. Its codebooks are zeros. A weight that is not finite is an Error.
Archive unquantized_archive(const Source& source);

}  // namespace needle
