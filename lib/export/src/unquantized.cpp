#include "needle/export/unquantized.h"

#include <array>

#include "encode.h"
#include "needle/formats/cact/header.h"
#include "needle/formats/cact/trailer.h"
#include "values.h"

namespace needle {

Archive unquantized_archive(const Source& source) {
  std::vector<Tensor> tensors = source.tensors();
  for (Tensor& tensor : tensors)
    if (tensor.dtype != Dtype::raw) tensor.dtype = Dtype::f32;
  const std::array<float, kCodebookLevels> codebooks{};
  const Bytes trailer = source.is_tuned_without_date() ? make_trailer(kNoStoredTools) : Bytes();
  const ArchiveWriter writer(source.geometry(), codebooks, std::move(tensors), trailer);
  encode_tensors(source, writer, codebooks, 0);
  return Archive::parse(writer.blob(), Archive::Weights::float32);
}

}  // namespace needle
