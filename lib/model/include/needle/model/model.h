#pragma once

#include <memory>

#include "needle/formats/archive.h"
#include "needle/model/options.h"

namespace needle {

namespace kernels {
struct PageLayout;
}
namespace model {
struct HeadWeights;
struct Weights;
}  // namespace model

// An archive's weights, ready to run. It is constant, so any number of threads and sequences may
// share it.
class Model {
 public:
  // An unquantised archive always takes the exact path.
  explicit Model(Archive archive, Arithmetic arithmetic = {},
                 FileUse file_use = FileUse::while_running);

  // An Error if it depends on a file that has been overwritten. See Archive::expect_unchanged().
  void expect_unchanged() const;

  const Archive& archive() const { return archive_; }
  const Geometry& geometry() const { return geometry_; }
  const Arithmetic& arithmetic() const { return arithmetic_; }
  const kernels::KernelSet& kernels() const { return *arithmetic_.kernels; }
  const model::Weights& weights() const { return *weights_; }

  // Null if the model has no such head.
  const model::HeadWeights* head(HeadKind kind) const;

  // A page of the KV cache holds a part for each layer and KV head.
  const kernels::PageLayout& page_layout() const { return *page_layout_; }
  std::size_t page_offset(std::size_t layer, std::size_t kv_head) const {
    return (layer * geometry_.kv_heads + kv_head) * part_bytes_;
  }
  std::size_t page_bytes() const { return page_offset(geometry_.layers, 0); }

 private:
  Archive archive_;
  const Geometry& geometry_;
  Arithmetic arithmetic_;
  FileUse file_use_;
  std::shared_ptr<const model::Weights> weights_;
  std::shared_ptr<const kernels::PageLayout> page_layout_;
  std::size_t part_bytes_;
};

}  // namespace needle
