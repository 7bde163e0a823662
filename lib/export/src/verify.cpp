#include "needle/export/verify.h"

#include <algorithm>
#include <cmath>

#include "needle/export/archive_values.h"
#include "needle/formats/checkpoint/zip.h"
#include "needle/formats/io/file.h"
#include "needle/kernels/cq.h"
#include "needle/text/tokenizer.h"
#include "values.h"

namespace needle {
namespace {

void verify_matrix(const Tensor& tensor, std::span<const float> codebooks) {
  const auto matrix = kernels::CqMatrix::view(tensor.bytes.data(), tensor.shape[0], tensor.shape[1],
                                              tensor.group, tensor.bits, codebooks);
  for (std::size_t i = 0; i < matrix.rows * matrix.groups(); ++i) {
    const float norm = kernels::to_float(matrix.norm(i));
    if (!std::isfinite(norm) || norm < 0)
      fail("row {}, group {}: the norm is {}; expected a finite length", i / matrix.groups(),
           i % matrix.groups(), norm);
  }
  if (tensor.bits != kernels::kTernary) return;
  for (std::size_t i = 0; i < matrix.rows * matrix.row_bytes(); ++i)
    if ((matrix.codes[i] >> 1 & ~matrix.codes[i] & 0x55) != 0)
      fail("row {} has the ternary code 2; expected 0, 1 or 3", i / matrix.row_bytes());
}

void verify_permutation(std::span<const float> indices) {
  std::vector<bool> seen(indices.size());
  for (const float value : indices) {
    const auto index = static_cast<std::size_t>(value);
    if (seen[index]) fail("holds {} twice; expected a permutation", index);
    seen[index] = true;
  }
}

void verify_tensor(const Archive& archive, const Tensor& tensor) {
  if (tensor.dtype == Dtype::cq) {
    verify_matrix(tensor, archive.codebooks());
  } else if (tensor.role == Role::tokenizer) {
    const Tokenizer loads(Blob{tensor.bytes});
  } else if (tensor.role == Role::hada_p1 || tensor.role == Role::hada_p2) {
    verify_permutation(tensor.values<float>());
  } else {
    check_values("the value at", values_of(archive, tensor), Range::f32);
  }
}

void verify_padding(ByteSpan file, std::size_t begin, std::size_t end) {
  for (std::size_t at = begin; at < end; ++at)
    if (file[at] != 0) fail("byte {}, before it, is {}; expected 0 between tensors", at, file[at]);
}

}  // namespace

void verify(const Archive& archive) {
  std::size_t end = archive.tensors()[0].offset;
  for (std::size_t i = 0; i < archive.tensors().size(); ++i) {
    const Tensor& tensor = archive.tensors()[i];
    within(fmt::format("tensor {} ({})", i, tensor.name()), [&] {
      verify_padding(archive.bytes(), end, tensor.offset);
      verify_tensor(archive, tensor);
    });
    end = tensor.offset + tensor.bytes.size();
  }
  archive.expect_unchanged();
}

void verify(const TensorFile& file) {
  if (file.container == FileKind::zip)
    std::ranges::for_each(read_zip(file.content.bytes), check_crc);
  for (const auto& [path, array] : file.arrays)
    if (array.type().is_float()) check_values(path, array, Range::f16);
  expect_unchanged(file.content);
}

}  // namespace needle
