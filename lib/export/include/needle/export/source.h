// The model to export: a checkpoint or an archive, with layers dropped and an adapter merged as
// each tensor is asked for. No copy of the whole model is ever made.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "needle/export/adapter.h"
#include "needle/export/checkpoint.h"
#include "needle/formats/archive.h"

namespace needle {

enum class Range;

// Errors name the file at fault. Once it is set up, threads can share it.
class Source {
 public:
  explicit Source(Checkpoint checkpoint);
  // `name` is for messages.
  Source(Archive archive, std::string name);

  // For an archive, before anything else is set: matrices that are adapted or rounded again are
  // taken from the checkpoint that it was built from. It returns false, and changes nothing, for
  // any other.
  bool use_original(Checkpoint checkpoint);

  // From a SentencePiece model, or an archive that has one.
  void set_tokenizer(const std::filesystem::path& path);
  void set_tokenizer(const std::string& name, const Blob& content);

  // It must have been tuned at this depth. This calls mute_confidence_head().
  void set_adapter(Adapter adapter);

  // Generation 3's confidence head is not tuned with the rest, so afterwards it would misjudge.
  // This makes it always sure, which leaves confidence to the tokens, and keeps its pools for
  // embedding.
  void mute_confidence_head();
  // Leaves a muted head out, as upstream does.
  void drop_muted_head();

  // Generation 3 only. Cutting ruins a model that was tuned, so that is an Error.
  void keep_layers(std::size_t count);
  bool is_tuned() const;

  const std::string& name() const { return name_; }
  int generation() const { return static_cast<int>(config_.geometry.generation); }
  const Config& config() const { return config_; }  // of the kept layers
  const std::optional<Checkpoint>& checkpoint() const { return checkpoint_; }
  const std::optional<Archive>& archive() const { return archive_; }
  const std::optional<Adapter>& adapter() const { return adapter_; }
  std::optional<std::string> checkpoint_name() const {
    return checkpoint_ ? std::optional(checkpoint_->name) : std::nullopt;
  }
  const std::string& tokenizer_name() const { return tokenizer_name_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // As an archive's header has it, with the window capped by the memory budget unless an archive
  // set another.
  Geometry geometry() const;

  // In file order, without offsets, and with group and bits only from an archive. Only the
  // tokenizer has its bytes.
  std::vector<Tensor> tensors() const;

  // What an archive of it inherits from the base and the adapter.
  Trailer trailer() const;
  // An origin that has the digests of its files, all of which this reads.
  Trailer digests() const;

  // Floating-point, in the archive's order; a CQ matrix may have its rows spread over several
  // axes. It is a view of the file, unless is_copied().
  NdArray values(const TensorSpec& spec) const;
  bool is_copied(const TensorSpec& spec) const;

  // One layer's matrix, plus scale * A * B.
  NdArray merged(const TensorSpec& spec, const Adapter::Factors& factors, float scale) const;

  // Whether the archive already has this matrix as it is wanted, and a way to copy it.
  bool has_packed(const Tensor& wanted) const;
  void copy_packed(const Tensor& wanted, std::uint8_t* out) const;

  // An Error if one of its files has been overwritten since it was opened.
  // Call it after reading values() and before using them.
  void expect_unchanged() const;

  // Throws the Error for a tensor that was found not to fit `range`.
  [[noreturn]] void refuse(const TensorSpec& spec, Range range) const;

 private:
  TensorSpec in_base(TensorSpec spec) const;
  const Tensor& archived(const TensorSpec& spec) const;
  void expect_base_of(const Adapter& adapter) const;
  bool is_muted(const TensorSpec& spec) const;
  bool is_from_archive(const TensorSpec& spec) const;
  std::optional<Shape> adaptable_shape(const std::string& path) const;
  const Adapter::Factors* factors_of(const TensorSpec& spec) const;
  std::optional<std::size_t> axis_to_cut(const TensorSpec& spec) const;
  std::vector<std::size_t> kept_entries(const TensorSpec& spec, bool is_archived) const;
  NdArray computed(const TensorSpec& spec) const;
  [[noreturn]] void refuse_depth(const std::string& tuned, std::size_t depth,
                                 std::size_t wanted) const;

  std::string name_;
  // The base is one of these, or both.
  std::optional<Checkpoint> checkpoint_;
  std::optional<Archive> archive_;
  Config whole_;                     // the base's
  Config config_;                    // of the kept layers
  std::vector<std::size_t> layers_;  // those, by their numbers in the base
  std::vector<Head> heads_;
  std::optional<std::size_t> muted_head_;  // its code
  std::optional<Adapter> adapter_;
  std::string tokenizer_name_;
  Bytes tokenizer_;  // the blob; empty without one
  std::vector<std::string> warnings_;
};

}  // namespace needle
