#pragma once

#include <optional>
#include <string>
#include <vector>

#include "needle/export/build.h"
#include "needle/export/editor.h"

namespace needle {

// The archive that would ship, less its trailer, into which one adapter after another can be
// merged. The other tensors are rounded once. As with Source, generation 3 has a muted confidence
// head.
class AdaptedModel {
 public:
  enum class Rounding { on, off };

  // Its tensors are those that build_archive() gives for the same adapter. If the source is an
  // archive, `options.bits` count only for the adapted matrices.
  AdaptedModel(Source source, const BuildOptions& options, Rounding rounding = Rounding::on);

  // Makes one of archive()'s matrices the base's, plus scale * A * B. The factors are one layer's.
  // Threads may merge different matrices at once.
  void merge(const Tensor& tensor, const Adapter::Factors& factors, float scale) const;

  // It is whole once every adapted matrix has been merged.
  const Archive& archive() const { return editor_.archive(); }

  // An Error if the base's file has been overwritten.
  void expect_unchanged() const { source_.expect_unchanged(); }

  // The widths, as a bits map. Empty without rounding, or if no map describes them.
  const std::string& bits() const { return bits_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  ArchiveEditor start(const BuildOptions& options, Rounding rounding);

  Source source_;
  std::string bits_;
  std::vector<std::string> warnings_;
  ArchiveEditor editor_;
};

}  // namespace needle
