#include "needle/export/adapted_model.h"

#include <algorithm>
#include <cmath>

#include "needle/export/build.h"
#include "needle/formats/io/file.h"
#include "needle/kernels/cq.h"
#include "needle/kernels/dispatch.h"

namespace needle {
namespace {

bool is_adapted(const Tensor& tensor) {
  return std::ranges::count(kAdaptedRoles, tensor.role) != 0;
}

Bytes trailer_for(const BuildOptions& options, Bytes otherwise) {
  return options.tools ? make_trailer(*options.tools, options.tool_style) : std::move(otherwise);
}

// Weights that round back to this matrix. Its plain values would not: a group's levels are
// shorter than 1, by 6% at 2 bits, so each rounding would shrink it. So each group gets its norm.
NdArray unrounded(const Archive& archive, const Tensor& tensor) {
  const kernels::KernelSet& set = *kernels::find_kernels("scalar");  // alike on every processor
  const auto matrix = kernels::CqMatrix::view(tensor.bytes.data(), tensor.shape[0], tensor.shape[1],
                                              tensor.group, tensor.bits, archive.codebooks());
  std::vector<float> values(matrix.rows * matrix.cols);
  std::vector<float> row(matrix.padded_cols());
  for (std::size_t r = 0; r < matrix.rows; ++r) {
    kernels::expand_row(matrix, r, row);
    for (std::size_t g = 0; g < matrix.groups(); ++g) {
      float* group = &row[g * matrix.group];
      const std::size_t count = std::min(matrix.group, matrix.cols - g * matrix.group);
      set.hadamard(group, matrix.group);
      const float length = std::sqrt(set.dot(group, group, count));
      const float norm = std::abs(kernels::to_float(matrix.norm(r * matrix.groups() + g)));
      set.scale_add(&values[r * matrix.cols + g * matrix.group], 0, group,
                    length > 0 ? norm / length : 0, count);
    }
  }
  return NdArray::of_floats(tensor.shape, std::move(values));
}

// The map has q_proj's width as its default, and a key for each kind of matrix that differs.
std::string describe_widths(const Archive& archive) {
  const std::size_t usual = archive.tensor(Role::q_proj).bits;
  std::string keys;
  for (const Tensor& tensor : archive.tensors()) {
    const bool is_layer = tensor.scope == TensorSpec::Scope::layer;
    if (tensor.dtype != Dtype::cq || tensor.bits == usual ||
        tensor.scope == TensorSpec::Scope::head || (is_layer && tensor.index > 0))
      continue;
    keys += fmt::format(",{}={}", is_layer ? fmt::format("attn.{}", tensor.stem) : tensor.name(),
                        nominal_bits(tensor.bits));
  }
  const std::string text =
      fmt::format("{}{}{}", keys.empty() ? "" : "default=", nominal_bits(usual), keys);
  const BitsMap map = BitsMap::parse(text);
  const auto agrees = [&](const Tensor& tensor) {
    return tensor.dtype != Dtype::cq || tensor.bits == map.width_of(tensor);
  };
  return std::ranges::all_of(archive.tensors(), agrees) ? text : "";
}

}  // namespace

AdaptedModel::AdaptedModel(const Source& source, const BuildOptions& options, Rounding rounding)
    : source_(source),
      editor_(start_from(rounding == Rounding::on ? build(options) : unquantized_archive(source),
                         std::nullopt, trailer_for(options, {}))) {}

AdaptedModel::AdaptedModel(const Archive& base, const BuildOptions& options)
    : base_(base), editor_(start_from(base, options.bits, trailer_for(options, trailer_of(base)))) {
  bits_ = describe_widths(archive());
  if (!options.bits) return;
  options.bits->check_keys(base.tensors());
  const auto differs = [&](const Tensor& tensor) {
    return tensor.dtype == Dtype::cq && tensor.bits != options.bits->width_of(tensor);
  };
  if (std::ranges::any_of(archive().tensors(), differs))
    warnings_.push_back(fmt::format(
        "only the attention's matrices get {} bits; the rest stay as the archive has them",
        options.bits->text()));
}

Archive AdaptedModel::build(const BuildOptions& options) {
  Build built = build_archive(*source_, options);  // NOLINT(bugprone-unchecked-optional-access)
  bits_ = std::move(built.bits);
  warnings_ = std::move(built.warnings);
  return std::move(built.archive);
}

ArchiveEditor AdaptedModel::start_from(const Archive& base, const std::optional<BitsMap>& bits,
                                       ByteSpan trailer) {
  std::vector<Head> heads(base.heads().begin(), base.heads().end());
  const auto is_confidence = [](const Head& head) { return head.kind == HeadKind::confidence; };
  if (base.geometry().generation == 3 && std::erase_if(heads, is_confidence) > 0)
    warnings_.emplace_back("left out the confidence head, which was not tuned with the adapter");

  std::vector<Tensor> tensors;
  for (const TensorSpec& spec :
       tensor_layout(base.geometry(), heads, base.tokenizer().has_value())) {
    Tensor& tensor = tensors.emplace_back(base.tensor(spec.role, spec.index));
    tensor.shape = spec.shape;
    if (bits && is_adapted(tensor)) tensor.bits = bits->width_of(tensor);
  }
  return {base, std::move(tensors), trailer};
}

void AdaptedModel::merge(const Tensor& tensor, const Adapter::Factors& factors, float scale) const {
  // A checkpoint's kernel is [in, out], and an archive's matrix is [out, in].
  if (source_)
    editor_.set(tensor,
                merge_factors(source_->values(tensor).transposed(), factors, scale).transposed());
  if (base_)
    editor_.set(tensor, merge_factors(unrounded(*base_, base_->tensor(tensor.role, tensor.index)),
                                      {factors.b.transposed(), factors.a.transposed()}, scale));
}

void AdaptedModel::merge(const Adapter& adapter) const {
  const std::size_t layers = archive().geometry().layers;
  for (const auto& [path, factors] : adapter.kernels)
    if (std::ranges::none_of(kAdaptedRoles, [&, &path = path](Role role) {
          return archive().tensor(role).checkpoint_path() == path;
        }))
      fail("{}: adapts {}; into an archive, only the attention's matrices can be merged",
           adapter.name, path);
  for (const Role role : kAdaptedRoles) {
    const Shape& shape = archive().tensor(role).shape;
    const Shape expected{layers, shape[1], shape[0]};
    const std::string path = archive().tensor(role).checkpoint_path();
    const auto found = adapter.kernels.find(path);
    const auto zeros = [layers](std::size_t rows, std::size_t cols) {
      return NdArray::of_floats({layers, rows, cols}, std::vector<float>(layers * rows * cols));
    };
    const Adapter::Factors factors = found != adapter.kernels.end()
                                         ? found->second
                                         : Adapter::Factors{zeros(shape[1], 1), zeros(1, shape[0])};
    if (factors.product_shape() != expected)
      fail("{}: {} has shape {}, and {} in the archive; expected an adapter for that model",
           adapter.name, path, to_string(factors.product_shape()), to_string(expected));
    for (std::size_t layer = 0; layer < layers; ++layer)
      merge(archive().tensor(role, layer), {factors.a[layer], factors.b[layer]}, adapter.scale);
  }
  needle::expect_unchanged(adapter.file.content);
  expect_unchanged();
}

void AdaptedModel::expect_unchanged() const {
  if (source_) source_->expect_unchanged();
  if (base_) base_->expect_unchanged();
}

}  // namespace needle
