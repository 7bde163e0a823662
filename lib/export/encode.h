// Fills an archive's tensors from a source, in parallel.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "needle/export/source.h"
#include "needle/formats/archive_writer.h"
#include "needle/kernels/quantize.h"

namespace needle {

// Called on the caller's thread, with the fraction done. It must not throw.
using Progress = std::function<void(double)>;

// Returns what each tensor lost. That, the bytes and any Error are the same for any number of
// threads; 0 means one for each processor.
std::vector<kernels::Distortion> encode_tensors(const Source& source, const ArchiveWriter& writer,
                                                std::span<const float> codebooks,
                                                std::size_t threads, const Progress& progress = {});

}  // namespace needle
