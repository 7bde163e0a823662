// An archive's weights as float32. docs/model.md has their names.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "dense/matrix.h"
#include "needle/formats/archive.h"
#include "needle/model/architecture.h"
#include "needle/model/tensor_reader.h"

namespace needle::train {

// A vector is one row.
Matrix read_matrix(const Archive& archive, Role role, std::size_t at = 0);

// 1 + the stored values.
Matrix read_gain(const Archive& archive, Role role, std::size_t at = 0);

// The columns of q, k, v and the gate, when their four matrices are multiplied as one.
struct Columns {
  explicit Columns(const Geometry& g) : Columns(model::ProjectionOffsets(g)) {}
  explicit Columns(const model::ProjectionOffsets& at)
      : k(index(at.k)), v(index(at.v)), gate(index(at.gate)), end(index(at.end)) {}

  Index first_of(Role role) const {
    return role == Role::k_proj ? k : role == Role::v_proj ? v : role == Role::gate_proj ? gate : 0;
  }

  Index k, v, gate, end;  // q is at 0
};

// The rows of `phi`, and the columns of the rest, are those of pre, post and res in turn.
struct LaneWeights {
  Matrix phi, scale, bias;
};

struct EngramWeights {
  model::TensorReader tables;
  Matrix key_proj, value_proj, taps;
};

struct AttentionWeights {
  Matrix in_proj;  // see Columns
  Matrix out_proj;
  Matrix taps;  // over q, k and v. A model without taps has one row of ones
  Matrix norm_in, q_norm, k_norm;
  Matrix post_norm;      // times the logistic of attn_gate
  Index sliding_window;  // 0 in a global layer
};

// Generation 2 has only the first four.
struct MlpWeights {
  Matrix pre_hada, d1, d2, d3;
  Matrix b2, d4, cond_v, cond_u;
  std::array<Matrix, 3> left, right;
  std::array<std::vector<Index>, 2> permutations;
};

// The archive outlives it.
struct LayerWeights {
  LayerWeights(const Archive& archive, std::size_t layer);

  // Reads one of the attention's five matrices again.
  void reload(const Archive& archive, Role role, std::size_t layer);

  LaneWeights lanes;
  std::optional<EngramWeights> engram;
  AttentionWeights attention;
  MlpWeights mlp;
};

}  // namespace needle::train
