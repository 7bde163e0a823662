// Lays out an archive in memory, with no trailer. The caller then fills in the tensors, in any
// order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "needle/formats/bytes.h"
#include "needle/formats/directory.h"
#include "needle/formats/geometry.h"

namespace needle {

class ArchiveWriter {
 public:
  // `tensors` follow tensor_layout(), with group and bits set. A raw one comes with its bytes.
  ArchiveWriter(const Geometry& geometry, std::span<const float> codebooks,
                std::vector<Tensor> tensors);

  // With their offsets, and their bytes in the archive.
  std::span<const Tensor> tensors() const { return tensors_; }

  // Starts as zeros. Threads may write to different bytes at once.
  std::uint8_t* destination(const Tensor& tensor) const { return start_ + tensor.offset; }

  const Blob& blob() const { return blob_; }

 private:
  std::vector<Tensor> tensors_;
  std::uint8_t* start_;
  Blob blob_;
};

}  // namespace needle
