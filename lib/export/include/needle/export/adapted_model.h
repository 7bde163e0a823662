#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "needle/export/build.h"
#include "needle/export/editor.h"

namespace needle {

// The matrices of each layer that fine-tuning adapts.
inline constexpr std::array kAdaptedRoles{Role::q_proj, Role::k_proj, Role::v_proj, Role::gate_proj,
                                          Role::out_proj};

// The archive that would ship, into which one adapter after another can be merged. The other
// tensors are rounded once. As with Source, generation 3 loses its confidence head.
class AdaptedModel {
 public:
  enum class Rounding { on, off };

  // Its bytes are those that build_archive() gives for the same adapter.
  AdaptedModel(const Source& source, const BuildOptions& options, Rounding rounding = Rounding::on);

  // Of the options, only `bits`, for the adapted matrices, and the tools count.
  AdaptedModel(const Archive& base, const BuildOptions& options);

  // Makes one of archive()'s matrices the base's, plus scale * A * B. The factors are one layer's.
  // Threads may merge different matrices at once.
  void merge(const Tensor& tensor, const Adapter::Factors& factors, float scale) const;

  // The same for a whole adapter. It is an Error if that is for another model.
  void merge(const Adapter& adapter) const;

  // It is whole once every adapted matrix has been merged.
  const Archive& archive() const { return editor_.archive(); }

  // An Error if the base's file has been overwritten.
  void expect_unchanged() const;

  // The widths, as a bits map. Empty without rounding, or if no map describes them.
  const std::string& bits() const { return bits_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  ArchiveEditor start_from(const Archive& base, const std::optional<BitsMap>& bits,
                           ByteSpan trailer);
  Archive build(const BuildOptions& options);

  std::optional<Source> source_;  // the base is one of these two
  std::optional<Archive> base_;
  std::string bits_;
  std::vector<std::string> warnings_;
  ArchiveEditor editor_;
};

}  // namespace needle
