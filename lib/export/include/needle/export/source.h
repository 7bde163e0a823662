// The model to export: a checkpoint, with an adapter merged and layers dropped as each tensor is
// asked for. No copy of the whole model is ever made.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "needle/export/adapter.h"
#include "needle/export/checkpoint.h"
#include "needle/formats/directory.h"

namespace needle {

enum class Range;

// Errors name the file at fault. Once it is set up, threads can share it.
class Source {
 public:
  explicit Source(Checkpoint checkpoint);

  // From a SentencePiece model, or an archive that has one.
  void set_tokenizer(const std::filesystem::path& path);
  void set_tokenizer(const std::string& name, const Blob& content);

  // In generation 3 this drops the confidence head, which was not tuned.
  void set_adapter(Adapter adapter);

  // Generation 3 only.
  void keep_layers(std::size_t count);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const std::optional<Adapter>& adapter() const { return adapter_; }
  bool is_tuned_without_date() const { return adapter_ && adapter_->tuned_without_date; }
  const std::string& tokenizer_name() const { return tokenizer_name_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // As an archive's header has it, with the window capped by the memory budget.
  Geometry geometry() const;

  // In file order, without group, bits or offset. Only the tokenizer has its bytes.
  std::vector<Tensor> tensors() const;

  // Floating-point, in the archive's order; a CQ matrix may have its rows spread over several
  // axes. It is a view of the checkpoint, unless is_copied().
  NdArray values(const TensorSpec& spec) const;
  bool is_copied(const TensorSpec& spec) const;

  // An Error if the checkpoint's or the adapter's file has been overwritten since it was opened.
  // Call it after reading values() and before using them.
  void expect_unchanged() const;

  // Throws the Error for a tensor that was found not to fit `range`.
  [[noreturn]] void refuse(const TensorSpec& spec, Range range) const;

 private:
  std::string path_of(const TensorSpec& spec) const;
  const Adapter::Factors* factors_of(const std::string& path) const;
  std::optional<std::size_t> axis_to_cut(const TensorSpec& spec) const;
  NdArray computed(const TensorSpec& spec) const;

  Checkpoint checkpoint_;
  Config config_;                    // of the kept layers
  std::vector<std::size_t> layers_;  // those, by their numbers in the checkpoint
  std::vector<Head> heads_;
  std::optional<Adapter> adapter_;
  std::string tokenizer_name_;
  Bytes tokenizer_;  // the blob; empty without one
  std::vector<std::string> warnings_;
};

}  // namespace needle
