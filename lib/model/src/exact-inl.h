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

inline void multiply(const float* weights, std::size_t rows, std::size_t cols, const float* inputs,
                     std::size_t tokens, float* out, std::size_t out_stride) {
  Eigen::Map<Rows, Eigen::Unaligned, Eigen::OuterStride<>> y(out, index(tokens), index(rows),
                                                             index(out_stride));
  y.noalias() = matrix_at(inputs, tokens, cols) * matrix_at(weights, rows, cols).transpose();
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
