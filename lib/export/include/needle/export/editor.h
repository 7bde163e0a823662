#pragma once

#include <vector>

#include "needle/formats/archive.h"
#include "needle/formats/cact/archive_writer.h"
#include "needle/formats/checkpoint/nd_array.h"

namespace needle {

// A copy of an archive without its trailer, whose tensors can be replaced. Threads may replace
// different ones at once.
class ArchiveEditor {
 public:
  // `tensors` are the base's, perhaps with other widths. One that has another
  // width starts as zeros.
  ArchiveEditor(const Archive& base, std::vector<Tensor> tensors);
  explicit ArchiveEditor(const Archive& base);

  // It shows each change at once, so no Model of it may be running then.
  const Archive& archive() const { return archive_; }

  // Rounds to the tensor's type. It is an Error if a value does not fit.
  void set(const Tensor& tensor, const NdArray& values) const;

  std::uint8_t* destination(const Tensor& tensor) const { return writer_.destination(tensor); }

 private:
  ArchiveWriter writer_;
  Archive archive_;
};

}  // namespace needle
