#include "needle/export/adapted_model.h"

#include <algorithm>

#include "needle/export/archive_values.h"

namespace needle {

AdaptedModel::AdaptedModel(Source source, const BuildOptions& options, Rounding rounding)
    : source_(std::move(source)), editor_(start(options, rounding)) {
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

ArchiveEditor AdaptedModel::start(const BuildOptions& options, Rounding rounding) {
  source_.mute_confidence_head();
  if (rounding == Rounding::off) return ArchiveEditor(unquantized_archive(source_));
  BuildOptions bare = options;
  bare.is_bare = true;
  if (source_.archive()) bare.bits.reset();
  Build built = build_archive(source_, bare);
  bits_ = std::move(built.bits);
  warnings_ = std::move(built.warnings);

  std::vector<Tensor> tensors(built.archive.tensors().begin(), built.archive.tensors().end());
  for (Tensor& tensor : tensors)
    if (options.bits && is_adapted(tensor)) tensor.bits = options.bits->width_of(tensor);
  return {built.archive, std::move(tensors)};
}

void AdaptedModel::merge(const Tensor& tensor, const Adapter::Factors& factors, float scale) const {
  editor_.set(tensor, source_.merged(tensor, factors, scale));
}

}  // namespace needle
