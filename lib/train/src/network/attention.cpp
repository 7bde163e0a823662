#include "network/attention.h"

#include <algorithm>
#include <cmath>

namespace needle::train {
namespace {

void zero_unless_begun(Matrix& gradient, const Matrix& like) {
  if (gradient.size() == 0) gradient.setZero(like.rows(), like.cols());
}

}  // namespace

void Attention::apply_taps(Index token, float* out) const {
  convolve(c_.pack, token, w_.taps, 1, projected_,
           prefix_ != nullptr ? &prefix_->projected_ : nullptr, out);
}

// With a direction of -1 this undoes the rotation, which is also how a gradient goes back through
// it.
void Attention::rotate(Index token, float* queries_and_keys, float direction) const {
  const Index half = qk_ / 2;
  const auto angles = c_.angles.row(c_.pack.position(token));
  for (float* head = queries_and_keys; head < queries_and_keys + columns_.v; head += qk_) {
    for (Index i = 0; i < half; ++i) {
      const float a = head[i];
      const float b = head[half + i];
      head[i] = a * angles(i) - b * direction * angles(half + i);
      head[half + i] = b * angles(i) + a * direction * angles(half + i);
    }
  }
}

std::vector<Attention::Patch> Attention::patches_of(Index head) const {
  constexpr Index kMostQueries = 96;
  std::vector<Patch> patches;
  for (const Pack::Run& run : c_.pack.runs)
    for (Index done = 0; done < run.count; done += kMostQueries)
      patches.push_back(
          {head, run.first + done, std::min(kMostQueries, run.count - done), run.first});
  return patches;
}

std::vector<Attention::Keys> Attention::keys_of(const Patch& patch) const {
  const Keys own{&heads_, patch.run_first, patch.own_keys(), c_.pack.start};
  if (prefix_ == nullptr) return {own};
  return {{&prefix_->heads_, 0, c_.pack.start, 0}, own};
}

Operand Attention::keys(const Patch& patch, const Keys& some) const {
  return plain(
      some.heads->block(some.first, columns_.k + kv_head(patch.head) * qk_, some.count, qk_));
}

Operand Attention::values(const Patch& patch, const Keys& some) const {
  return plain(
      some.heads->block(some.first, columns_.v + kv_head(patch.head) * v_, some.count, v_));
}

// A column for each position. They are computed again for the backward pass, as they are too many
// to keep.
Matrix Attention::probabilities(const Patch& patch) const {
  const Index start = c_.pack.start;
  Matrix scores = Matrix::Zero(patch.count, start + patch.own_keys());
  for (const Keys& some : keys_of(patch))
    add_product(scores.middleCols(some.column, some.count),
                plain(heads_.block(patch.first, patch.head * qk_, patch.count, qk_)),
                transposed(keys(patch, some)), 1 / std::sqrt(static_cast<float>(qk_)));
  for (Index i = 0; i < patch.count; ++i) {
    const Index end = c_.pack.position(patch.first + i) + 1;
    const Index first = w_.sliding_window != 0 ? std::max<Index>(end - w_.sliding_window, 0) : 0;
    // The prefix is pinned, and so the window hides only what follows it.
    const Index hidden =
        prefix_ != nullptr && c_.window != 0 ? std::max<Index>(end - c_.window - start, 0) : 0;
    auto row = scores.row(i);
    row.segment(start, hidden).setConstant(-INFINITY);
    routines().softmax(&row(first), end - first);
    row.head(first).setZero();
    row.segment(start, hidden).setZero();
    row.tail(row.size() - end).setZero();
  }
  return scores;
}

void Attention::forward(Matrix projected) {
  projected_ = std::move(projected);
  heads_.resize(projected_.rows(), columns_.gate);
  c_.workers.each_token(heads_.rows(), [&](Index t) {
    apply_taps(t, &heads_(t, 0));
    for (Index column = 0; column < columns_.v; column += qk_)
      vector_kernels().norm(&heads_(t, column), gain_at(column), &heads_(t, column), qk_);
    rotate(t, &heads_(t, 0), 1);
  });
  attended_.setZero(heads_.rows(), columns_.end - columns_.gate);
  c_.workers.each(index(c_.g.heads), [&](Index head) {
    for (const Patch& patch : patches_of(head)) {
      const Matrix shares = probabilities(patch);
      for (const Keys& some : keys_of(patch))
        add_product(attended_.block(patch.first, head * v_, patch.count, v_),
                    plain(shares.middleCols(some.column, some.count)), values(patch, some));
    }
  });
}

Matrix Attention::gated() const {
  Matrix out(attended_.rows(), attended_.cols());
  c_.workers.each_token(out.rows(), [&](Index t) {
    out.row(t) = projected_.row(t).tail(out.cols());
    vector_kernels().gate(&out(t, 0), &attended_(t, 0), out.cols());
  });
  return out;
}

Matrix Attention::backward(const Matrix& d_gated) {
  for (Attention* each : {this, prefix_}) {
    if (each == nullptr) continue;
    zero_unless_begun(each->d_projected_, each->projected_);
    zero_unless_begun(each->d_heads_, each->heads_);
  }
  Matrix d_attended(d_gated.rows(), d_gated.cols());
  c_.workers.each_token(d_gated.rows(), [&](Index t) {
    auto d_gate = d_projected_.row(t).tail(d_gated.cols()).array();
    const Matrix sigmoid = logistic(projected_.row(t).tail(d_gated.cols()));
    d_attended.row(t) = d_gated.row(t).cwiseProduct(sigmoid);
    d_gate = d_attended.row(t).array() * attended_.row(t).array() * (1 - sigmoid.array());
  });
  back_through_softmax(d_attended);
  c_.workers.each_token(d_gated.rows(), [&](Index t) {
    Matrix tapped(1, columns_.gate);
    apply_taps(t, tapped.data());
    rotate(t, &d_heads_(t, 0), -1);
    for (Index column = 0; column < columns_.v; column += qk_)
      back_through_norm(&tapped(column), gain_at(column), &d_heads_(t, column), qk_);
  });
  back_through_taps();
  return std::move(d_projected_);
}

// Heads share keys and values. So each gathers its own gradients for them, the prefix's rows first,
// and those are added up afterwards in a fixed order.
void Attention::back_through_softmax(const Matrix& d_attended) {
  const Index start = c_.pack.start;
  const float scale = 1 / std::sqrt(static_cast<float>(qk_));
  std::vector<Matrix> by_head(c_.g.heads);
  c_.workers.each(std::ssize(by_head), [&](Index head) {
    Matrix& d_kv = by_head[head].setZero(start + heads_.rows(), qk_ + v_);
    for (const Patch& patch : patches_of(head)) {
      const Operand d_out = plain(d_attended.block(patch.first, head * v_, patch.count, v_));
      const Operand queries = plain(heads_.block(patch.first, head * qk_, patch.count, qk_));
      const Matrix shares = probabilities(patch);
      Matrix d_scores = Matrix::Zero(shares.rows(), shares.cols());
      for (const Keys& some : keys_of(patch))
        add_product(d_scores.middleCols(some.column, some.count), d_out,
                    transposed(values(patch, some)));
      for (Index i = 0; i < patch.count; ++i) {
        const float mean = vector_kernels().dot(&d_scores(i, 0), &shares(i, 0), shares.cols());
        d_scores.row(i) = shares.row(i).array() * (d_scores.row(i).array() - mean);
      }
      for (const Keys& some : keys_of(patch)) {
        const auto d_some = d_scores.middleCols(some.column, some.count);
        auto d_rows = d_kv.middleRows(some.column + some.first, some.count);
        add_product(d_heads_.block(patch.first, head * qk_, patch.count, qk_), plain(d_some),
                    keys(patch, some), scale);
        add_product(d_rows.leftCols(qk_), transposed(d_some), queries, scale);
        add_product(d_rows.rightCols(v_), transposed(shares.middleCols(some.column, some.count)),
                    d_out);
      }
    }
  });
  c_.workers.each_token(start + heads_.rows(), [&](Index row) {
    auto d_row = row < start ? prefix_->d_heads_.row(row) : d_heads_.row(row - start);
    for (Index head = 0; head < std::ssize(by_head); ++head) {
      d_row.segment(columns_.k + kv_head(head) * qk_, qk_) += by_head[head].row(row).head(qk_);
      d_row.segment(columns_.v + kv_head(head) * v_, v_) += by_head[head].row(row).tail(v_);
    }
  });
}

// Several tokens add to one row, so the threads take columns.
void Attention::back_through_taps() {
  constexpr Index kColumns = 128;
  c_.workers.each((columns_.gate + kColumns - 1) / kColumns, [&](Index part) {
    const Index first = part * kColumns;
    const Index count = std::min(kColumns, columns_.gate - first);
    for (Index t = 0; t < d_heads_.rows(); ++t)
      for (Index j = 0; j < w_.taps.rows(); ++j)
        if (float* row = c_.pack.earlier(t, j, d_projected_,
                                         prefix_ != nullptr ? &prefix_->d_projected_ : nullptr))
          Eigen::Map<Matrix>(row + first, 1, count) +=
              w_.taps.row(j)
                  .segment(first, count)
                  .cwiseProduct(d_heads_.row(t).segment(first, count));
  });
}

}  // namespace needle::train
