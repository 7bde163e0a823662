// The one table of a model's tensors. An archive stores no names: position says what each tensor
// is. The writer walks this table, the reader checks against it, and names come from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "needle/formats/geometry.h"
#include "needle/formats/shape.h"

namespace needle {

// clang-format off
enum class Role : std::uint8_t {
  embedding,
  // The index is the layer.
  norm_in, q_proj, k_proj, v_proj, q_taps, k_taps, v_taps, q_norm, k_norm, gate_proj, out_proj,
  post_norm, attn_gate, pre_hada,
  d1, d2, b2, d3, d4, w1a, w1b, w2a, w2b, w3a, w3b, cond_v, cond_u,
  // One tensor holds all layers.
  mhc_a_pre, mhc_a_post, mhc_a_res, mhc_b_pre, mhc_b_post, mhc_b_res,
  mhc_phi_pre, mhc_phi_post, mhc_phi_res,
  hada_p1, hada_p2,
  // The index is the site.
  engram_tables, engram_key_proj, engram_value_proj, engram_taps,
  final_norm,
  head_manifest,
  // The index is the head's code.
  head_probes, head_gain, head_query, head_row_bias, head_proj, head_bias, head_calibration,
  tokenizer,
};
// clang-format on

inline constexpr std::size_t kRoleCount = static_cast<std::size_t>(Role::tokenizer) + 1;

// The values are the directory's.
enum class Dtype : std::uint8_t { f16 = 1, f32 = 2, cq = 3, raw = 4 };

std::string_view to_string(Dtype dtype);

// The rank of generation 3's MLP conditioning: cond_v is [d, 8].
inline constexpr std::size_t kConditionRank = 8;

// The values are the manifest's codes. Generation 2 calls the first "contrastive", and has no
// router.
enum class HeadKind : std::uint8_t { embedding = 1, confidence = 2, router = 3 };

struct Head {
  static constexpr std::size_t kMaxProbes = 256;  // and queries

  HeadKind kind = HeadKind::embedding;
  std::size_t probes = 0;
  std::size_t queries = 0;  // 0 in generation 2
  std::size_t outputs = 0;
  bool packed = false;  // the matrices are CQ, as in all but the earliest generation 3 files

  std::size_t code() const { return static_cast<std::size_t>(kind); }
  void validate(std::size_t generation) const;
};

// The kinds that a generation can have, in code order.
std::span<const HeadKind> head_kinds(std::size_t generation);

// The head's key in a checkpoint, which also starts its tensors' names: "confidence_head".
std::string_view head_key(HeadKind kind, std::size_t generation);

struct TensorSpec {
  enum class Scope : std::uint8_t { model, layer, site, head };

  Role role = Role::embedding;
  std::size_t index = 0;
  Dtype dtype = Dtype::raw;
  Shape shape;  // matrices are [out, in]

  // In a checkpoint the same values have `stored_shape`, behind a leading axis of layers if the
  // scope is a layer. If `transposed`, its last two axes are swapped on the way to `shape`.
  Shape stored_shape;
  bool transposed = false;

  // Names are put together on demand, because opening an archive needs none.
  Scope scope = Scope::model;
  std::string_view owner;      // a head's key
  std::string_view stem;       // the name within the scope
  std::string_view path_stem;  // the checkpoint path within the scope

  std::string name() const;             // "layer03.q_proj", "engram0.tables"
  std::string checkpoint_path() const;  // empty for a tensor that no checkpoint holds
};

// Every tensor in file order. The geometry and heads are valid.
std::vector<TensorSpec> tensor_layout(const Geometry& geometry, std::span<const Head> heads,
                                      bool with_tokenizer);

}  // namespace needle
