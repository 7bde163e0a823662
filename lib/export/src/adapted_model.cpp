#include "needle/export/adapted_model.h"

#include <algorithm>

#include "needle/export/archive_values.h"

namespace needle {

AdaptedModel::AdaptedModel(Source source, const BuildOptions& options, Rounding rounding)
    : source_(std::move(source)),
      editor_(start_from(rounding == Rounding::on ? build(options) : unquantized_archive(source_),
                         source_.archive() ? options.bits : std::nullopt)) {
  if (!source_.archive()) return;
  bits_ = describe_widths(archive());
  if (!options.bits) return;
  options.bits->check_keys(archive().tensors());
  const auto differs = [&](const Tensor& tensor) {
    return tensor.dtype == Dtype::cq && tensor.bits != options.bits->width_of(tensor);
  };
  if (std::ranges::any_of(archive().tensors(), differs))
    warnings_.push_back(fmt::format(
        "only the attention's matrices get {} bits; the rest stay as the archive has them",
        options.bits->text()));
}

Archive AdaptedModel::build(const BuildOptions& options) {
  if (const std::optional<Archive>& base = source_.archive()) return *base;
  BuildOptions bare = options;
  bare.is_bare = true;
  Build built = build_archive(source_, bare);
  bits_ = std::move(built.bits);
  warnings_ = std::move(built.warnings);
  return std::move(built.archive);
}

ArchiveEditor AdaptedModel::start_from(const Archive& base, const std::optional<BitsMap>& bits) {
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
  return {base, std::move(tensors)};
}

void AdaptedModel::merge(const Tensor& tensor, const Adapter::Factors& factors, float scale) const {
  editor_.set(tensor, source_.merged(tensor, factors, scale));
}

}  // namespace needle
