// The members of exact::Kernels, for each file that compiles them.
#pragma once

#include <bit>
#include <cmath>

#include <Eigen/Core>

#include "exact.h"

namespace needle::model::exact {
namespace {

using kernels::kPageSlots;
using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Index index(std::size_t size) { return static_cast<Eigen::Index>(size); }

inline Eigen::Map<const Rows> matrix_at(const void* values, std::size_t rows, std::size_t cols) {
  return {static_cast<const float*>(values), index(rows), index(cols)};
}

// A patch of a product whose sums fit in registers: two vectors of tokens, by six rows of weights.
inline constexpr std::size_t kPatchTokens = 2 * Eigen::internal::packet_traits<float>::size;
inline constexpr std::size_t kPatchRows = 6;
using Tokens = Eigen::Array<float, kPatchTokens, 1>;
using Output = Eigen::Map<Rows, Eigen::Unaligned, Eigen::OuterStride<>>;

// out = inputs weights^T, for whole patches of rows. Eigen's own product would first copy the
// weights, which takes as long as multiplying them by a tile of tokens.
inline void multiply_in_place(const float* weights, const Eigen::Map<const Rows>& inputs,
                              Output out) {
  const Eigen::Index cols = inputs.cols();
  const Eigen::Index patches = (inputs.rows() + index(kPatchTokens) - 1) / index(kPatchTokens);
  const auto tokens_in = [&](Eigen::Index patch) {
    return Eigen::numext::mini(index(kPatchTokens), inputs.rows() - patch * index(kPatchTokens));
  };
  Eigen::Array<float, kPatchTokens, Eigen::Dynamic> columns(kPatchTokens, patches * cols);
  columns.rightCols(cols).setZero();
  for (Eigen::Index patch = 0; patch < patches; ++patch)
    columns.block(0, patch * cols, tokens_in(patch), cols) =
        inputs.middleRows(patch * index(kPatchTokens), tokens_in(patch));

  for (Eigen::Index row = 0; row < out.cols(); row += kPatchRows, weights += kPatchRows * cols) {
    const float* next =
        row + index(kPatchRows) < out.cols() ? weights + kPatchRows * cols : weights;
    for (Eigen::Index patch = 0; patch < patches; ++patch) {
      Tokens sums[kPatchRows];
#pragma GCC unroll 6
      for (Tokens& sum : sums) sum.setZero();
      for (Eigen::Index k = 0; k < cols; ++k) {
        __builtin_prefetch(next + k * kPatchRows);
        const Tokens column = columns.col(patch * cols + k);
#pragma GCC unroll 6
        for (std::size_t r = 0; r < kPatchRows; ++r) sums[r] += column * weights[r * cols + k];
      }
      Eigen::Array<float, kPatchTokens, kPatchRows> whole;
#pragma GCC unroll 6
      for (std::size_t r = 0; r < kPatchRows; ++r) whole.col(index(r)) = sums[r];
      out.block(patch * index(kPatchTokens), row, tokens_in(patch), kPatchRows) =
          whole.topRows(tokens_in(patch));
    }
  }
}

inline void multiply(const float* weights, std::size_t rows, std::size_t cols, const float* inputs,
                     std::size_t tokens, float* out, std::size_t out_stride) {
  constexpr std::size_t kLeastRows = 8 * kPatchRows;  // that repay transposing the inputs
  const std::size_t patched = tokens > 1 && rows >= kLeastRows ? rows - rows % kPatchRows : 0;
  const auto x = matrix_at(inputs, tokens, cols);
  if (patched > 0)
    multiply_in_place(weights, x, {out, x.rows(), index(patched), index(out_stride)});
  Output rest(out + patched, x.rows(), index(rows - patched), index(out_stride));
  rest.noalias() = x * matrix_at(weights + patched * cols, rows - patched, cols).transpose();
}

// A page's slots up to the last that any query sees. Those after it may never have been written.
inline std::size_t used_slots(const kernels::AttentionTask& task, std::size_t page) {
  std::uint32_t visible = 0;
  for (std::size_t q = 0; q < task.query_count; ++q) visible |= task.queries[q].visible[page];
  return kPageSlots - std::countl_zero(visible);
}

inline void attend(const kernels::PageLayout& layout, const kernels::AttentionTask& task) {
  const Eigen::Index count = index(task.query_count);
  const auto head = [&](std::size_t page) { return task.pages[page].bytes + task.head_offset; };
  Rows queries(count, layout.qk_dim);
  for (Eigen::Index q = 0; q < count; ++q)
    queries.row(q) = matrix_at(task.queries[q].values, 1, layout.qk_dim) /
                     std::sqrt(static_cast<float>(layout.qk_dim));

  Eigen::Map<Rows> scores(task.scores, count, index(task.page_count * kPageSlots));
  const auto of_page = [&](std::size_t page, std::size_t slots) {
    return scores.middleCols(index(page * kPageSlots), index(slots));
  };
  const auto fill_unseen = [&](float value) {
    for (Eigen::Index q = 0; q < count; ++q)
      for (std::size_t page = 0; page < task.page_count; ++page)
        for (std::uint32_t unseen = ~task.queries[q].visible[page]; unseen != 0;
             unseen &= unseen - 1)
          of_page(page, kPageSlots)(q, std::countr_zero(unseen)) = value;
  };
  for (std::size_t page = 0; page < task.page_count; ++page) {
    const std::size_t slots = used_slots(task, page);
    of_page(page, slots).noalias() =
        queries * matrix_at(head(page), slots, layout.qk_dim).transpose();
  }
  fill_unseen(-INFINITY);
  for (auto row : scores.rowwise()) row = (row.array() - row.maxCoeff()).exp();
  fill_unseen(0);  // Eigen's exp() stops short of it

  Rows out = Rows::Zero(count, index(layout.v_dim));
  for (std::size_t page = 0; page < task.page_count; ++page) {
    const std::size_t slots = used_slots(task, page);
    out.noalias() +=
        of_page(page, slots) * matrix_at(head(page) + layout.values, slots, layout.v_dim);
  }
  for (Eigen::Index q = 0; q < count; ++q)
    Eigen::Map<Eigen::RowVectorXf>(task.queries[q].out, out.cols()) =
        out.row(q) / scores.row(q).sum();
}

}  // namespace
}  // namespace needle::model::exact
