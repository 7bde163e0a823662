#include "encode.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>

#include "needle/kernels/cq.h"
#include "needle/kernels/processors.h"
#include "needle/kernels/thread_team.h"
#include "values.h"

namespace needle {
namespace {

using kernels::Distortion;
using kernels::Half;

// A tensor, or some rows of a large one.
struct Slice {
  std::size_t tensor;
  std::size_t first_row = 0;
  std::size_t rows = 0;  // of a CQ tensor

  Distortion distortion;
  std::exception_ptr failure;
};

std::vector<Slice> plan_slices(const Source& source, std::span<const Tensor> tensors) {
  constexpr std::size_t kJobWeights = std::size_t{1} << 19;
  constexpr std::size_t kRowMultiple = 64;
  std::vector<Slice> slices;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    if (tensor.dtype == Dtype::f16 || tensor.dtype == Dtype::f32) slices.push_back({i});
    if (tensor.dtype != Dtype::cq) continue;
    const std::size_t rows = tensor.shape[0];
    const std::size_t step =
        source.has_packed(tensor) || source.is_copied(tensor)
            ? rows
            : (kJobWeights / tensor.shape[1] / kRowMultiple + 1) * kRowMultiple;
    for (std::size_t row = 0; row < rows; row += step)
      slices.push_back({i, row, std::min(step, rows - row)});
  }
  return slices;
}

Distortion encode_f32(const NdArray& array, std::span<float> out) {
  read_floats(array, out);
  const bool finite = std::ranges::all_of(out, [](float value) { return std::isfinite(value); });
  return {0, finite ? 0 : HUGE_VAL};
}

Distortion encode_f16(const NdArray& array, std::span<Half> out) {
  std::vector<float> values(out.size());
  read_floats(array, values);
  const bool wide = array.type() == kFloat64;
  Distortion distortion;
  for (std::size_t i = 0; i < out.size(); ++i) {
    const double value = values[i];
    out[i] = wide ? kernels::double_to_half(array.number(i)) : kernels::to_half(values[i]);
    const double error = value - kernels::to_float(out[i]);
    distortion += {value * value, error * error};
  }
  return distortion;
}

Distortion encode_cq(const NdArray& array, const Tensor& tensor, const Slice& slice,
                     std::span<const float> codebooks, std::uint8_t* out) {
  std::vector<const std::uint8_t*> starts(slice.rows);
  for (std::size_t row = 0; row < slice.rows; ++row) starts[row] = array.row(slice.first_row + row);
  const auto layout = kernels::CqMatrix::view(out, tensor.shape[0], tensor.shape[1], tensor.group,
                                              tensor.bits, codebooks);
  std::uint8_t* norms = out + layout.rows * layout.row_bytes();
  return kernels::quantize({tensor.bits, tensor.group, codebooks},
                           {precision_of(array), starts, array.cols(), array.col_stride()},
                           out + slice.first_row * layout.row_bytes(),
                           norms + slice.first_row * layout.groups() * sizeof(Half));
}

Distortion encode_part(const NdArray& array, const Tensor& tensor, const Slice& slice,
                       std::span<const float> codebooks, std::uint8_t* out) {
  if (tensor.dtype == Dtype::f32)
    return encode_f32(array, {reinterpret_cast<float*>(out), array.size()});
  if (tensor.dtype == Dtype::f16)
    return encode_f16(array, {reinterpret_cast<Half*>(out), array.size()});
  return encode_cq(array, tensor, slice, codebooks, out);
}

}  // namespace

Distortion encode_tensor(const NdArray& values, const Tensor& tensor,
                         std::span<const float> codebooks, std::uint8_t* out) {
  return encode_part(values, tensor, {.rows = values.rows()}, codebooks, out);
}

std::vector<Distortion> encode_tensors(const Source& source, const ArchiveWriter& writer,
                                       std::span<const float> codebooks, std::size_t threads,
                                       const Progress& progress) {
  std::vector<Slice> slices = plan_slices(source, writer.tensors());
  std::atomic<std::size_t> done = 0;
  kernels::ThreadTeam team(threads != 0 ? threads : kernels::usable_processors());
  team.run(slices.size(), [&](std::size_t task, std::size_t thread) {
    try {
      const Tensor& tensor = writer.tensors()[slices[task].tensor];
      if (source.has_packed(tensor))
        source.copy_packed(tensor, writer.destination(tensor));
      else
        slices[task].distortion = encode_part(source.values(tensor), tensor, slices[task],
                                              codebooks, writer.destination(tensor));
    } catch (...) {
      slices[task].failure = std::current_exception();
    }
    const auto finished = static_cast<double>(++done);
    if (thread == 0 && progress) progress(finished / static_cast<double>(slices.size()));
  });
  source.expect_unchanged();

  std::vector<Distortion> distortions(writer.tensors().size());
  for (const Slice& slice : slices) {
    if (slice.failure) std::rethrow_exception(slice.failure);
    const Tensor& tensor = writer.tensors()[slice.tensor];
    if (!std::isfinite(slice.distortion.noise))
      source.refuse(tensor, tensor.dtype == Dtype::f32 ? Range::f32 : Range::f16);
    distortions[slice.tensor] += slice.distortion;
  }
  return distortions;
}

}  // namespace needle
