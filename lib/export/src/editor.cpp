#include "needle/export/editor.h"

#include <algorithm>
#include <cmath>

#include "encode.h"

namespace needle {
namespace {

Archive fill_from(const Archive& base, const ArchiveWriter& writer) {
  for (const Tensor& tensor : writer.tensors())
    if (const Tensor& old = base.tensor(tensor.role, tensor.index); old.bits == tensor.bits)
      std::ranges::copy(old.bytes, writer.destination(tensor));
  base.expect_unchanged();
  return Archive::parse(writer.blob(), base.weights());
}

}  // namespace

ArchiveEditor::ArchiveEditor(const Archive& base, std::vector<Tensor> tensors)
    : writer_(base.geometry(), base.codebooks(), std::move(tensors)),
      archive_(fill_from(base, writer_)) {}

ArchiveEditor::ArchiveEditor(const Archive& base)
    : ArchiveEditor(base, {base.tensors().begin(), base.tensors().end()}) {}

void ArchiveEditor::set(const Tensor& tensor, const NdArray& values) const {
  if (!std::isfinite(
          encode_tensor(values, tensor, archive_.codebooks(), destination(tensor)).noise))
    fail("{} has a weight that is NaN, or too large to store", tensor.name());
}

}  // namespace needle
