#include "needle/export/editor.h"

#include <algorithm>
#include <cmath>

#include "encode.h"

namespace needle {
namespace {

Archive fill_from(const Archive& base, const ArchiveWriter& writer) {
  std::vector<float> codes;
  for (const Tensor& tensor : writer.tensors()) {
    const Tensor& old = base.tensor(tensor.role, tensor.index);
    if (old.bits == tensor.bits && old.shape == tensor.shape)
      std::ranges::copy(old.bytes, writer.destination(tensor));
    if (tensor.role == Role::head_bias) codes.push_back(static_cast<float>(tensor.index));
  }
  base.expect_unchanged();
  for (const Tensor& tensor : writer.tensors())
    if (tensor.role == Role::head_manifest)
      encode_tensor(NdArray::of_floats(tensor.shape, codes), tensor, base.codebooks(),
                    writer.destination(tensor));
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
