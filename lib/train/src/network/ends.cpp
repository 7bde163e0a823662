#include "network/ends.h"

#include <cmath>
#include <numeric>

namespace needle::train {
namespace {

std::vector<Index> tokens_with_loss(const Pack& pack) {
  std::vector<Index> tokens;
  for (Index t = 0; t < pack.size(); ++t)
    if (pack.has_loss(t)) tokens.push_back(t);
  return tokens;
}

Matrix rotary_angles(const Geometry& g, Index positions) {
  const model::RotaryAngles rotary(g);
  Matrix angles(positions, index(g.qk_dim));
  for (Index t = 0; t < positions; ++t) rotary.write(t, &angles(t, 0));
  return angles;
}

}  // namespace

Ends::Ends(const Archive& archive, std::size_t window, std::size_t longest, Workers& workers)
    : g_(archive.geometry()),
      window_(index(window)),
      workers_(workers),
      angles_(rotary_angles(g_, index(longest))),
      embedding_(read_matrix(archive, Role::embedding)),
      final_norm_(read_gain(archive, Role::final_norm)) {}

Matrix Ends::embed(const Pack& pack) const {
  const Index d = index(g_.d);
  Matrix state(pack.size(), g_.lanes * g_.d);
  workers_.each_token(pack.size(), [&](Index t) {
    for (Index lane = 0; lane < state.cols(); lane += d)
      state.row(t).segment(lane, d) =
          embedding_.row(pack.so_far(t).back()) * std::sqrt(static_cast<float>(d));
  });
  return state;
}

Matrix Ends::mean_of_lanes(const Matrix& state, Index token) const {
  const std::vector<float> weights(g_.lanes, 1 / static_cast<float>(g_.lanes));
  Matrix mean(1, g_.d);
  vector_kernels().blend_lanes(&state(token, 0), g_.lanes, g_.d, weights.data(), mean.data());
  return mean;
}

Matrix Ends::outputs(const Pack& pack, const Matrix& state) const {
  const std::vector<Index> tokens = tokens_with_loss(pack);
  Matrix out(tokens.size(), g_.d);
  workers_.each_token(out.rows(), [&](Index i) {
    vector_kernels().norm(mean_of_lanes(state, tokens[i]).data(), final_norm_.data(), &out(i, 0),
                          g_.d);
  });
  return out;
}

double Ends::loss(const Pack& pack, const Matrix& state, Matrix* d_state) const {
  const kernels::KernelSet& k = vector_kernels();
  const std::vector<Index> tokens = tokens_with_loss(pack);
  const auto unembedding = embedding_.topRows(index(g_.logit_count()));
  Matrix logits = workers_.product(plain(outputs(pack, state)), transposed(unembedding));
  std::vector<double> losses(tokens.size());
  workers_.each_token(logits.rows(), [&](Index i) {
    float* row = &logits(i, 0);
    const TokenId target = pack.target(tokens[i]);
    const float peak = row[k.argmax(row, logits.cols())];
    losses[i] = std::log(k.sum_exp(row, logits.cols(), peak)) + peak - row[target];
    routines().softmax(row, logits.cols());
    row[target] -= 1;  // it is now the gradient
  });

  if (d_state != nullptr) {
    Matrix d_outputs = workers_.product(plain(logits), plain(unembedding));
    d_state->setZero(state.rows(), state.cols());
    workers_.each_token(logits.rows(), [&](Index i) {
      back_through_norm(mean_of_lanes(state, tokens[i]).data(), final_norm_.data(),
                        &d_outputs(i, 0), g_.d);
      for (Index lane = 0; lane < state.cols(); lane += d_outputs.cols())
        d_state->row(tokens[i]).segment(lane, d_outputs.cols()) =
            d_outputs.row(i) / static_cast<float>(g_.lanes);
    });
  }
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

}  // namespace needle::train
