#include "network/weights.h"

#include <algorithm>

namespace needle::train {
namespace {

model::TensorReader reader_of(const Archive& archive, Role role, std::size_t at) {
  return {archive, archive.tensor(role, at), vector_kernels()};
}

// Rows [first, first + count) go to `out`, from its row `to`.
void read_rows(const model::TensorReader& reader, Index first, Index count, Matrix& out, Index to) {
  std::vector<float> row(reader.padded_cols());
  for (Index i = 0; i < count; ++i) {
    reader.read(first + i, row.data());
    std::copy_n(row.begin(), out.cols(), &out(to + i, 0));
  }
}

LaneWeights read_lanes(const Archive& archive, Index layer) {
  struct Kind {
    Role phi, scale, bias;
    Index count;
    model::LaneOffsets offsets;
  };
  const Index n = index(archive.geometry().lanes);
  const Index all = 2 * n + n * n;
  LaneWeights w{Matrix(all, n * index(archive.geometry().d)), Matrix(1, all), Matrix(1, all)};
  Index at = 0;
  for (const Kind& kind :
       {Kind{Role::mhc_phi_pre, Role::mhc_a_pre, Role::mhc_b_pre, n, model::kPreOffsets},
        Kind{Role::mhc_phi_post, Role::mhc_a_post, Role::mhc_b_post, n, model::kPostOffsets},
        Kind{Role::mhc_phi_res, Role::mhc_a_res, Role::mhc_b_res, n * n, {}}}) {
    read_rows(reader_of(archive, kind.phi, 0), layer * kind.count, kind.count, w.phi, at);
    const float scale = read_matrix(archive, kind.scale)(layer);
    const Matrix biases = read_matrix(archive, kind.bias);
    for (Index i = 0; i < kind.count; ++i, ++at) {
      w.scale(at) = scale;
      w.bias(at) = biases(layer * kind.count + i) +
                   (i == layer % n ? kind.offsets.own_lane : kind.offsets.other_lanes);
    }
  }
  return w;
}

// All but the five matrices.
AttentionWeights read_attention(const Archive& archive, std::size_t layer) {
  const Geometry& g = archive.geometry();
  const Columns columns(g);
  AttentionWeights w{.in_proj = Matrix(columns.end, g.d),
                     .out_proj = Matrix(g.d, g.heads * g.v_dim),
                     .taps = Matrix::Ones(std::max<Index>(index(g.qkv_taps), 1), columns.gate),
                     .norm_in = read_gain(archive, Role::norm_in, layer),
                     .q_norm = read_gain(archive, Role::q_norm, layer),
                     .k_norm = read_gain(archive, Role::k_norm, layer),
                     .post_norm = read_gain(archive, Role::post_norm, layer) *
                                  logistic(read_matrix(archive, Role::attn_gate, layer))(0),
                     .sliding_window = g.is_global(layer) ? 0 : index(g.sliding_window)};
  if (g.qkv_taps > 0)
    w.taps << read_matrix(archive, Role::q_taps, layer), read_matrix(archive, Role::k_taps, layer),
        read_matrix(archive, Role::v_taps, layer);
  return w;
}

MlpWeights read_mlp(const Archive& archive, std::size_t layer) {
  const auto read = [&](Role role) { return read_matrix(archive, role, layer); };
  MlpWeights w{read_gain(archive, Role::pre_hada, layer), read(Role::d1), read(Role::d2),
               read(Role::d3)};
  if (archive.geometry().generation == 2) return w;
  w.b2 = read(Role::b2);
  w.d4 = read(Role::d4);
  w.cond_v = read(Role::cond_v);
  w.cond_u = read(Role::cond_u);
  w.left = {read(Role::w1a), read(Role::w2a), read(Role::w3a)};
  w.right = {read(Role::w1b), read(Role::w2b), read(Role::w3b)};
  for (std::size_t i = 0; i < 2; ++i)
    for (const float place : archive.tensor(i == 0 ? Role::hada_p1 : Role::hada_p2).values<float>())
      w.permutations[i].push_back(static_cast<Index>(place));
  return w;
}

}  // namespace

Matrix read_matrix(const Archive& archive, Role role, std::size_t at) {
  const model::TensorReader reader = reader_of(archive, role, at);
  Matrix matrix(reader.rows(), reader.cols());
  read_rows(reader, 0, matrix.rows(), matrix, 0);
  return matrix;
}

Matrix read_gain(const Archive& archive, Role role, std::size_t at) {
  return read_matrix(archive, role, at).array() + 1;
}

LayerWeights::LayerWeights(const Archive& archive, std::size_t layer)
    : lanes(read_lanes(archive, index(layer))),
      attention(read_attention(archive, layer)),
      mlp(read_mlp(archive, layer)) {
  for (const Role role :
       {Role::q_proj, Role::k_proj, Role::v_proj, Role::gate_proj, Role::out_proj})
    reload(archive, role, layer);
  const std::vector<std::size_t>& sites = archive.geometry().sites;
  const auto site = static_cast<std::size_t>(std::ranges::find(sites, layer) - sites.begin());
  if (site < sites.size())
    engram = {reader_of(archive, Role::engram_tables, site),
              read_matrix(archive, Role::engram_key_proj, site),
              read_matrix(archive, Role::engram_value_proj, site),
              read_matrix(archive, Role::engram_taps, site)};
}

void LayerWeights::reload(const Archive& archive, Role role, std::size_t layer) {
  const model::TensorReader reader = reader_of(archive, role, layer);
  read_rows(reader, 0, index(reader.rows()),
            role == Role::out_proj ? attention.out_proj : attention.in_proj,
            Columns(archive.geometry()).first_of(role));
}

}  // namespace needle::train
