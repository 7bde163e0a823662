// Tokens that go through the network together, end to end and with no padding.
#pragma once

#include <span>
#include <vector>

#include "dense/matrix.h"
#include "dense/workers.h"
#include "needle/formats/geometry.h"
#include "needle/train/example.h"

namespace needle::train {

// Either one prefix, or the rest of some examples that share a prefix.
struct Pack {
  // One example's part.
  struct Run {
    const Example* example;
    Index first;  // among the pack's tokens
    Index count;
  };

  Index start = 0;  // the position of each run's first token
  std::vector<Run> runs;
  std::vector<Index> run_of;  // for each token

  Index size() const { return std::ssize(run_of); }
  Index position(Index token) const { return start + token - runs[run_of[token]].first; }

  // Its example up to and including the token.
  std::span<const TokenId> so_far(Index token) const {
    return std::span(runs[run_of[token]].example->tokens).first(position(token) + 1);
  }

  // Whether the next token is part of the answer.
  bool has_loss(Index token) const {
    return runs[run_of[token]].example->is_answer(position(token) + 1);
  }
  TokenId target(Index token) const {
    return runs[run_of[token]].example->tokens[position(token) + 1];
  }

  // The row of `own` or of `prefix` that is `back` positions before the token. Null before position
  // 0.
  template <typename Rows>
  auto earlier(Index token, Index back, Rows& own, Rows* prefix) const -> decltype(own.data()) {
    const Index wanted = position(token) - back;
    if (wanted >= start) return own.data() + (token - back) * own.cols();
    return wanted < 0 ? nullptr : prefix->data() + wanted * prefix->cols();
  }
};

// out = the sum over j of taps[j] * the row that is j * dilation positions before the token's.
void convolve(const Pack& pack, Index token, const Matrix& taps, Index dilation, const Matrix& own,
              const Matrix* prefix, float* out);

struct Family {
  Pack prefix;
  std::vector<Pack> rests;
};

// Groups examples by their prefix. An example's last token is only a target, and is in no pack.
std::vector<Family> pack_examples(std::span<const Example* const> examples);

// What every step of the network needs.
//
// Each step is a class whose forward() keeps what its backward() will need. A name that starts with
// d_ is the loss's gradient with respect to that value. A step for the rest of some examples is
// given the same step for their prefix, whose backward() must come last.
struct Context {
  const Geometry& g;
  Index window;          // a token sees so many recent positions, and all of the prefix; 0 is all
  const Matrix& angles;  // for each position, the rotary cosines and then the sines
  Workers& workers;
  const Pack& pack;
};

}  // namespace needle::train
