#include "network/lane_mixer.h"

#include <algorithm>
#include <cmath>

#include "needle/kernels/operands.h"

namespace needle::train {
namespace {

constexpr Index kSinkhornSteps = Index{2} * kernels::kSinkhornRounds;  // rows and columns in turn

// Turns the gradient of sinkhorn(logits) into that of the logits, in place.
//
// On logarithms, a step subtracts each line's log-sum. So going back, it takes the line's total
// gradient away again, in the shares that the step's result has. `steps` is scratch.
void back_through_sinkhorn(const float* logits, float* gradient, Index n,
                           std::vector<double>& steps) {
  constexpr double kFloor = -600;  // a double's exp() reaches 0 below -745
  const Index size = n * n;
  steps.resize((kSinkhornSteps + 2) * size);
  const auto cell = [n](Index step, Index line, Index i) {
    return step % 2 == 0 ? line * n + i : i * n + line;
  };
  for (Index i = 0; i < size; ++i) {
    const float* row = logits + i / n * n;
    steps[i] = std::exp(std::max<double>(logits[i] - *std::max_element(row, row + n), kFloor));
  }
  for (Index step = 0; step < kSinkhornSteps; ++step) {
    const double* before = &steps[step * size];
    for (Index line = 0; line < n; ++line) {
      double total = 0;
      for (Index i = 0; i < n; ++i) total += before[cell(step, line, i)];
      const double share = 1 / total;
      for (Index i = 0; i < n; ++i)
        steps[(step + 1) * size + cell(step, line, i)] = before[cell(step, line, i)] * share;
    }
  }

  double* d_log = &steps[(kSinkhornSteps + 1) * size];
  for (Index i = 0; i < size; ++i) d_log[i] = gradient[i] * steps[kSinkhornSteps * size + i];
  for (Index step = kSinkhornSteps; step-- > 0;) {
    for (Index line = 0; line < n; ++line) {
      double total = 0;
      for (Index i = 0; i < n; ++i) total += d_log[cell(step, line, i)];
      for (Index i = 0; i < n; ++i)
        d_log[cell(step, line, i)] -= total * steps[(step + 1) * size + cell(step, line, i)];
    }
  }
  for (Index i = 0; i < size; ++i) gradient[i] = static_cast<float>(d_log[i]);
}

}  // namespace

Matrix LaneMixer::read(Matrix state) {
  const kernels::KernelSet& k = vector_kernels();
  state_ = std::move(state);
  projections_ = c_.workers.product(plain(state_), transposed(w_.phi));
  gates_.resizeLike(projections_);
  Matrix input(state_.rows(), d_);
  c_.workers.each_token(state_.rows(), [&](Index t) {
    projections_.row(t) *= k.unit_scale(&state_(t, 0), n_ * d_);
    gates_.row(t) = projections_.row(t);
    k.lane_gates(&gates_(t, 0), gates_.cols(), 1, w_.scale.data(), w_.bias.data(), 2 * n_, 1);
    gates_.row(t).segment(n_, n_) *= 2;
    k.sinkhorn(&gates_(t, 2 * n_), 0, 1, n_);
    k.blend_lanes(&state_(t, 0), n_, d_, &gates_(t, 0), &input(t, 0));
  });
  return input;
}

Matrix LaneMixer::write(Matrix change) {
  change_ = std::move(change);
  Matrix next(state_.rows(), state_.cols());
  const Matrix zeros = Matrix::Zero(1, d_);
  c_.workers.each_token(next.rows(), [&](Index t) {
    next.row(t) = state_.row(t);
    vector_kernels().mix_lanes(&next(t, 0), n_, d_, &gates_(t, 2 * n_), &gates_(t, n_),
                               zeros.data(), &change_(t, 0));
  });
  return next;
}

Matrix LaneMixer::back_through_write(const Matrix& d_next) const {
  Matrix d_change(d_next.rows(), d_);
  c_.workers.each_token(d_next.rows(), [&](Index t) {
    vector_kernels().blend_lanes(&d_next(t, 0), n_, d_, &gates_(t, n_), &d_change(t, 0));
  });
  return d_change;
}

Matrix LaneMixer::back_through_read(const Matrix& d_next, const Matrix& d_input) const {
  const kernels::KernelSet& k = vector_kernels();
  Matrix d_state(state_.rows(), state_.cols());
  c_.workers.each_tile(state_.rows(), [&](Index first, Index count) {
    Matrix d_projections(count, gates_.cols());
    Matrix logits;
    Matrix column(1, n_);
    std::vector<double> scratch;
    for (Index t = first; t < first + count; ++t) {
      const float* gates = &gates_(t, 0);
      float* d_logits = &d_projections(t - first, 0);
      for (Index i = 0; i < n_; ++i) {
        const float* d_lane = &d_next(t, i * d_);
        const float post = gates[n_ + i];
        d_logits[i] = k.dot(&d_input(t, 0), &state_(t, i * d_), d_) * gates[i] * (1 - gates[i]);
        d_logits[n_ + i] = k.dot(d_lane, &change_(t, 0), d_) * post * (1 - post / 2);
        for (Index j = 0; j < n_; ++j) {
          d_logits[(2 + i) * n_ + j] = k.dot(d_lane, &state_(t, j * d_), d_);
          column(j) = gates[(2 + j) * n_ + i];
        }
        k.blend_lanes(&d_next(t, 0), n_, d_, column.data(), &d_state(t, i * d_));
        k.scale_add(&d_state(t, i * d_), 1, &d_input(t, 0), gates[i], d_);
      }
      logits = projections_.row(t).cwiseProduct(w_.scale) + w_.bias;
      back_through_sinkhorn(&logits(2 * n_), d_logits + 2 * n_, n_, scratch);

      // Back through unit(): the part along the state here, and the rest in the product below.
      auto d_row = d_projections.row(t - first);
      const float scale = k.unit_scale(&state_(t, 0), n_ * d_);
      d_row = d_row.cwiseProduct(w_.scale) * scale;
      const float along = d_row.dot(projections_.row(t)) * scale / static_cast<float>(n_ * d_);
      k.scale_add(&d_state(t, 0), 1, &state_(t, 0), -along, n_ * d_);
    }
    add_product(d_state.middleRows(first, count), plain(d_projections), plain(w_.phi));
  });
  return d_state;
}

}  // namespace needle::train
