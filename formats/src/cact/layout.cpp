#include "needle/formats/layout.h"

#include <array>

#include "needle/formats/directory.h"
#include "needle/formats/error.h"

namespace needle {
namespace {

using Scope = TensorSpec::Scope;
using Name = std::string_view;
using enum Role;

class Table {
 public:
  void enter(Scope scope, std::size_t index = 0, Name owner = {}) {
    scope_ = scope;
    index_ = index;
    owner_ = owner;
  }

  TensorSpec& add(Role role, Name name, Dtype dtype, const Shape& shape, Name path = {}) {
    specs_.push_back({role, index_, dtype, shape, shape, false, scope_, owner_, name, path});
    return specs_.back();
  }

  TensorSpec& f16(Role role, Name name, const Shape& shape, Name path) {
    return add(role, name, Dtype::f16, shape, path);
  }

  // A matrix that checkpoints hold as [in, out].
  TensorSpec& kernel(Role role, Name name, std::size_t out, std::size_t in, Name path,
                     Dtype dtype = Dtype::cq) {
    TensorSpec& spec = add(role, name, dtype, {out, in}, path);
    spec.stored_shape = {in, out};
    spec.transposed = true;
    return spec;
  }

  std::vector<TensorSpec> take() { return std::move(specs_); }

 private:
  std::vector<TensorSpec> specs_;
  Scope scope_ = Scope::model;
  std::size_t index_ = 0;
  Name owner_;
};

void add_attention(Table& t, const Geometry& g) {
  const std::size_t q = g.heads * g.qk_dim;
  const std::size_t k = g.kv_heads * g.qk_dim;
  const std::size_t v = g.kv_heads * g.v_dim;
  const std::size_t mixed = g.heads * g.v_dim;
  t.f16(norm_in, "norm_in", {g.d}, "ZCRMSNorm_0/scale");
  t.kernel(q_proj, "q_proj", q, g.d, "self_attn/q_proj/kernel");
  t.kernel(k_proj, "k_proj", k, g.d, "self_attn/k_proj/kernel");
  t.kernel(v_proj, "v_proj", v, g.d, "self_attn/v_proj/kernel");
  if (g.qkv_taps > 0) {
    t.f16(q_taps, "q_taps", {g.qkv_taps, q}, "self_attn/q_taps");
    t.f16(k_taps, "k_taps", {g.qkv_taps, k}, "self_attn/k_taps");
    t.f16(v_taps, "v_taps", {g.qkv_taps, v}, "self_attn/v_taps");
  }
  t.f16(q_norm, "q_norm", {g.qk_dim}, "self_attn/q_norm/scale");
  t.f16(k_norm, "k_norm", {g.qk_dim}, "self_attn/k_norm/scale");
  t.kernel(gate_proj, "gate_proj", mixed, g.d, "self_attn/gate_proj/kernel");
  t.kernel(out_proj, "out_proj", g.d, mixed, "self_attn/out_proj/kernel");
  t.f16(post_norm, "post_norm", {g.d}, "post_attn_norm/scale");
  t.f16(attn_gate, "attn_gate", {1}, "attn_gate").stored_shape = {};
}

void add_mlp(Table& t, const Geometry& g) {
  const std::size_t n = g.hada_n;
  t.f16(pre_hada, "pre_hada", {g.d}, "pre_hada_norm/scale");
  t.f16(d1, "d1", {n}, "hadamard_mlp/d1");
  t.f16(d2, "d2", {n}, "hadamard_mlp/d2");
  if (g.generation == 3) t.f16(b2, "b2", {n}, "hadamard_mlp/b2");
  t.f16(d3, "d3", {n}, "hadamard_mlp/d3");
  if (g.generation == 2) return;

  const std::size_t a = g.kron_rows();
  const std::size_t b = g.kron_cols();
  t.f16(d4, "d4", {n}, "hadamard_mlp/d4");
  t.f16(w1a, "w1a", {a, a}, "hadamard_mlp/w1a");
  t.f16(w1b, "w1b", {b, b}, "hadamard_mlp/w1b");
  t.f16(w2a, "w2a", {a, a}, "hadamard_mlp/w2a");
  t.f16(w2b, "w2b", {b, b}, "hadamard_mlp/w2b");
  t.f16(w3a, "w3a", {a, a}, "hadamard_mlp/w3a");
  t.f16(w3b, "w3b", {b, b}, "hadamard_mlp/w3b");
  t.f16(cond_v, "cond_v", {g.d, kConditionRank}, "hadamard_mlp/cond_v");
  t.f16(cond_u, "cond_u", {kConditionRank, n}, "hadamard_mlp/cond_u");
}

void add_lane_mixing(Table& t, const Geometry& g) {
  const std::size_t l = g.layers;
  const std::size_t n = g.lanes;
  t.f16(mhc_a_pre, "mhc_a_pre", {l}, "stack/mhc_a_pre");
  t.f16(mhc_a_post, "mhc_a_post", {l}, "stack/mhc_a_post");
  t.f16(mhc_a_res, "mhc_a_res", {l}, "stack/mhc_a_res");
  t.f16(mhc_b_pre, "mhc_b_pre", {l, n}, "stack/mhc_b_pre");
  t.f16(mhc_b_post, "mhc_b_post", {l, n}, "stack/mhc_b_post");
  t.f16(mhc_b_res, "mhc_b_res", {l, n, n}, "stack/mhc_b_res");
  const auto phi = [&](Role role, Name name, std::size_t rows, Name path) {
    t.kernel(role, name, l * rows, n * g.d, path).stored_shape = {l, n * g.d, rows};
  };
  phi(mhc_phi_pre, "mhc_phi_pre", n, "stack/mhc_phi_pre");
  phi(mhc_phi_post, "mhc_phi_post", n, "stack/mhc_phi_post");
  phi(mhc_phi_res, "mhc_phi_res", n * n, "stack/mhc_phi_res");
}

void add_engram(Table& t, const Geometry& g) {
  const std::size_t tables = g.engram_tables;
  const std::size_t width = g.engram_sub_dim;
  t.add(engram_tables, "tables", Dtype::cq, {tables * g.engram_slots, width}, "embedding")
      .stored_shape = {tables, g.engram_slots, width};
  t.kernel(engram_key_proj, "key_proj", g.d, tables * width, "key_proj/kernel");
  t.kernel(engram_value_proj, "value_proj", g.d, tables * width, "value_proj/kernel");
  t.f16(engram_taps, "taps", {g.engram_taps, g.d}, "taps");
}

void add_head(Table& t, const Geometry& g, const Head& head) {
  const Dtype matrix = head.packed ? Dtype::cq : Dtype::f16;
  if (g.generation == 2) {
    t.f16(head_probes, "probes", {head.probes, g.d}, "probes");
    t.kernel(head_proj, "proj", head.outputs, head.probes * g.d, "proj/kernel", matrix);
  } else {
    const std::size_t cells = g.layers + 1;
    TensorSpec& probes = t.add(head_probes, "probes", matrix, {cells, head.probes, g.d}, "probes");
    if (head.packed) probes.shape = {cells * head.probes, g.d};
    t.f16(head_gain, "gain", {cells, head.probes}, "gain");
    t.add(head_query, "query", matrix, {head.queries, g.d}, "query");
    t.f16(head_row_bias, "row_bias", {head.queries, cells, head.probes}, "row_bias");
    t.kernel(head_proj, "proj", head.outputs, head.queries * g.d, "proj/kernel", matrix);
  }
  t.f16(head_bias, "bias", {head.outputs}, "proj/bias");
  if (head.kind == HeadKind::router) t.f16(head_calibration, "calibration", {3}, "calibration");
}

}  // namespace

std::size_t Tensor::implied_size() const {
  if (dtype != Dtype::cq) return element_count(shape) * (dtype == Dtype::f16 ? 2 : 4);
  const std::size_t code_bits = bits == 5 ? 2 : bits;
  const std::size_t groups =
      element_count({shape[0], (shape[1] + group - 1) / group, group}) / group;
  return groups * (group * code_bits / 8 + 2);  // the codes, and an f16 norm
}

void check_group(std::size_t group) {
  if (group < kMinGroup || group > kMaxGroup || !std::has_single_bit(group))
    fail("the group size is {}; expected a power of two from {} to {}", group, kMinGroup,
         kMaxGroup);
}

std::string_view to_string(Dtype dtype) {
  switch (dtype) {
    case Dtype::f16:
      return "f16";
    case Dtype::f32:
      return "f32";
    case Dtype::cq:
      return "cq";
    case Dtype::raw:
      return "raw";
  }
  return "unknown";
}

void Head::validate(std::size_t generation) const {
  within(head_key(kind, generation), [&] {
    check_range("the number of probes", probes, 1, kMaxProbes);
    if (generation == 3) check_range("the number of queries", queries, 1, kMaxProbes);
    check_range("the number of outputs", outputs, 1,
                kind == HeadKind::confidence ? 1 : Geometry::kMaxWidth);
  });
}

std::span<const HeadKind> head_kinds(std::size_t generation) {
  static constexpr std::array kKinds{HeadKind::embedding, HeadKind::confidence, HeadKind::router};
  return std::span(kKinds).first(generation == 2 ? 2 : 3);
}

std::string_view head_key(HeadKind kind, std::size_t generation) {
  if (kind == HeadKind::embedding) return generation == 2 ? "contrastive_head" : "embedding_head";
  return kind == HeadKind::confidence ? "confidence_head" : "router_head";
}

std::string TensorSpec::name() const {
  if (scope == Scope::layer) return fmt::format("layer{:02}.{}", index, stem);
  if (scope == Scope::site) return fmt::format("engram{}.{}", index, stem);
  if (scope == Scope::head) return fmt::format("{}.{}", owner, stem);
  return std::string(stem);
}

std::string TensorSpec::checkpoint_path() const {
  if (scope == Scope::layer) return fmt::format("stack/layers/block/{}", path_stem);
  if (scope == Scope::site) return fmt::format("engrams_{}/{}", index, path_stem);
  if (scope == Scope::head) return fmt::format("{}/{}", owner, path_stem);
  return std::string(path_stem);
}

std::vector<TensorSpec> tensor_layout(const Geometry& geometry, std::span<const Head> heads,
                                      bool with_tokenizer) {
  const Geometry& g = geometry;
  Table t;
  t.add(embedding, "embedding", Dtype::cq, {g.vocab, g.d}, "embedding/embedding");
  for (std::size_t layer = 0; layer < g.layers; ++layer) {
    t.enter(Scope::layer, layer);
    add_attention(t, g);
    add_mlp(t, g);
  }

  t.enter(Scope::model);
  add_lane_mixing(t, g);
  if (g.generation == 3) {
    t.add(hada_p1, "hada_p1", Dtype::f32, {g.hada_n});
    t.add(hada_p2, "hada_p2", Dtype::f32, {g.hada_n});
  }
  for (std::size_t site = 0; site < g.sites.size(); ++site) {
    t.enter(Scope::site, site);
    add_engram(t, g);
  }

  t.enter(Scope::model);
  t.f16(final_norm, "final_norm", {g.d}, "stack/final_norm/scale");
  if (!heads.empty()) t.add(head_manifest, "heads.manifest", Dtype::f16, {heads.size()});
  for (const Head& head : heads) {
    t.enter(Scope::head, head.code(), head_key(head.kind, g.generation));
    add_head(t, g, head);
  }

  t.enter(Scope::model);
  if (with_tokenizer) t.add(tokenizer, "tokenizer", Dtype::raw, {});
  return t.take();
}

}  // namespace needle
