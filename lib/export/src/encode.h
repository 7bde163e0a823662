// Fills an archive's tensors from a source, in parallel.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "needle/export/build.h"
#include "needle/formats/cact/archive_writer.h"
#include "needle/kernels/quantize.h"

namespace needle {

// Returns each tensor's quantisation error. The result, the bytes and any Error are the same for
// any number of threads; 0 means one for each processor.
std::vector<kernels::Distortion> encode_tensors(const Source& source, const ArchiveWriter& writer,
                                                std::span<const float> codebooks,
                                                std::size_t threads, const Progress& progress = {});

// One whole tensor, to `out`. The error is not finite if a value does not fit.
kernels::Distortion encode_tensor(const NdArray& values, const Tensor& tensor,
                                  std::span<const float> codebooks, std::uint8_t* out);

}  // namespace needle
