#include "needle/model/model.h"

#include "exact.h"
#include "needle/kernels/dispatch.h"
#include "needle/kernels/packed.h"
#include "weights.h"

namespace needle {

Model::Model(Archive archive, Arithmetic arithmetic, FileUse file_use)
    : archive_(std::move(archive)),
      geometry_(archive_.geometry()),
      arithmetic_{
          arithmetic.kernels != nullptr ? arithmetic.kernels : kernels::usable_kernels().front(),
          arithmetic.exact || archive_.weights() == Archive::Weights::float32},
      file_use_(file_use),
      weights_(std::make_shared<model::Weights>(archive_, arithmetic_, file_use)),
      page_layout_(std::make_shared<kernels::PageLayout>(
          arithmetic_.exact ? model::exact::page_layout(geometry_.qk_dim, geometry_.v_dim)
                            : kernels::page_layout(geometry_.qk_dim, geometry_.v_dim))),
      part_bytes_(page_layout_->bytes) {
  archive_.expect_intact();
  if (file_use == FileUse::while_loading) archive_.digest();  // which the prefix cache may ask for
  archive_.expect_unchanged();
}

void Model::expect_unchanged() const {
  if (file_use_ == FileUse::while_running) archive_.expect_unchanged();
}

const model::HeadWeights* Model::head(HeadKind kind) const {
  for (const model::HeadWeights& weights : weights_->heads)
    if (weights.head.kind == kind) return &weights;
  return nullptr;
}

}  // namespace needle
