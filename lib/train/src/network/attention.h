#pragma once

#include "network/pack.h"
#include "network/weights.h"

namespace needle::train {

// The attention between its two products: taps, norms, rotation, softmax and the gate.
class Attention {
 public:
  Attention(const Context& context, const AttentionWeights& weights, Attention* prefix)
      : c_(context),
        w_(weights),
        prefix_(prefix),
        columns_(context.g),
        qk_(index(context.g.qk_dim)),
        v_(index(context.g.v_dim)) {}

  // Takes in_proj's output.
  void forward(Matrix projected);
  // out_proj's input
  Matrix gated() const;
  // Returns the gradient of in_proj's output. The prefix's share is left with the prefix.
  Matrix backward(const Matrix& d_gated);

 private:
  // Some queries of one head and one run. They may see the prefix, and the run up to their end.
  struct Patch {
    Index head;
    Index first;  // among the pack's tokens
    Index count;
    Index run_first;
    Index own_keys() const { return first + count - run_first; }
  };

  // The rows [first, first + count) of a pack's keys and values, and their place in a patch's
  // scores.
  struct Keys {
    const Matrix* heads;
    Index first;
    Index count;
    Index column;
  };

  std::vector<Patch> patches_of(Index head) const;
  std::vector<Keys> keys_of(const Patch& patch) const;
  Index kv_head(Index head) const { return head / index(c_.g.heads / c_.g.kv_heads); }
  Operand keys(const Patch& patch, const Keys& some) const;
  Operand values(const Patch& patch, const Keys& some) const;
  Matrix probabilities(const Patch& patch) const;

  void apply_taps(Index token, float* out) const;
  void rotate(Index token, float* queries_and_keys, float direction) const;
  const float* gain_at(Index column) const {
    return (column < columns_.k ? w_.q_norm : w_.k_norm).data();
  }
  void back_through_softmax(const Matrix& d_attended);
  void back_through_taps();

  Context c_;
  const AttentionWeights& w_;
  Attention* prefix_;
  Columns columns_;
  Index qk_;
  Index v_;

  Matrix projected_;
  Matrix heads_;  // q, k and v as the softmax takes them
  Matrix attended_;
  // For a prefix, these gather what the later packs add.
  Matrix d_projected_;
  Matrix d_heads_;
};

}  // namespace needle::train
