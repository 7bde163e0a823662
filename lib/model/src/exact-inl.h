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

// A patch of a product, whose sums fit in registers, is kPatchRows rows of two packets.
namespace packets = Eigen::internal;
using Packet = packets::packet_traits<float>::type;
inline constexpr Eigen::Index kLanes = packets::packet_traits<float>::size;
inline constexpr Eigen::Index kPatchWidth = 2 * kLanes;
inline constexpr Eigen::Index kPatchRows = kSweepQueries;
using Patch = Eigen::Matrix<float, kPatchRows, kPatchWidth, Eigen::RowMajor>;
using Output = Eigen::Map<Rows, Eigen::Unaligned, Eigen::OuterStride<>>;

struct Operand {
  const float* values;
  Eigen::Index stride;  // between rows
};

// [kPatchRows, depth] times [depth, kPatchWidth]. It prefetches kPatchRows * depth values at
// `next`.
//
// Eigen's own product would first copy both operands, which for so few tokens takes as long as
// multiplying them.
inline Patch multiply_patch(Operand left, Operand right, Eigen::Index depth, const float* next) {
  Packet sums[kPatchRows][2] = {};
  for (Eigen::Index k = 0; k < depth; ++k, right.values += right.stride) {
    __builtin_prefetch(next + k * kPatchRows);
    const Packet inputs[] = {packets::ploadu<Packet>(right.values),
                             packets::ploadu<Packet>(right.values + kLanes)};
#pragma GCC unroll 6
    for (Eigen::Index r = 0; r < kPatchRows; ++r) {
      const Packet weight = packets::pset1<Packet>(left.values[r * left.stride + k]);
      sums[r][0] = packets::pmadd(inputs[0], weight, sums[r][0]);
      sums[r][1] = packets::pmadd(inputs[1], weight, sums[r][1]);
    }
  }
  Patch patch;
#pragma GCC unroll 6
  for (Eigen::Index r = 0; r < kPatchRows; ++r) {
    packets::pstoreu(&patch(r, 0), sums[r][0]);
    packets::pstoreu(&patch(r, kLanes), sums[r][1]);
  }
  return patch;
}

// The inputs are transposed, so that a lane is a token and the weights are read where they lie.
inline void multiply_patches(const float* weights, const Eigen::Map<const Rows>& inputs,
                             Output& out) {
  const Eigen::Index cols = inputs.cols();
  const Eigen::Index patches = (inputs.rows() + kPatchWidth - 1) / kPatchWidth;
  const auto tokens_in = [&](Eigen::Index patch) {
    return Eigen::numext::mini(kPatchWidth, inputs.rows() - patch * kPatchWidth);
  };
  Eigen::Matrix<float, kPatchWidth, Eigen::Dynamic> columns(kPatchWidth, patches * cols);
  columns.rightCols(cols).setZero();
  for (Eigen::Index p = 0; p < patches; ++p)
    columns.block(0, p * cols, tokens_in(p), cols) =
        inputs.middleRows(p * kPatchWidth, tokens_in(p));

  // The last patch may overlap the one before it.
  const auto start = [&](Eigen::Index row) {
    return Eigen::numext::mini(row, out.cols() - kPatchRows);
  };
  for (Eigen::Index row = 0; row < out.cols(); row += kPatchRows)
    for (Eigen::Index p = 0; p < patches; ++p)
      out.block(p * kPatchWidth, start(row), tokens_in(p), kPatchRows) =
          multiply_patch({weights + start(row) * cols, cols}, {&columns(0, p * cols), kPatchWidth},
                         cols, weights + start(row + kPatchRows) * cols)
              .leftCols(tokens_in(p))
              .transpose();
}

inline void multiply(const float* weights, std::size_t rows, std::size_t cols, const float* inputs,
                     std::size_t tokens, float* out, std::size_t out_stride) {
  const auto x = matrix_at(inputs, tokens, cols);
  Output y(out, x.rows(), index(rows), index(out_stride));
  constexpr Eigen::Index kLeastRows = 4 * kPatchRows;  // that repay copying the inputs
  if (x.rows() > 1 && y.cols() >= kLeastRows) return multiply_patches(weights, x, y);
  for (Eigen::Index t = 0; t < x.rows(); ++t)
    y.row(t).noalias() = x.row(t) * matrix_at(weights, rows, cols).transpose();
}

// A page's slots up to the last that any query sees. Those after it may never have been written.
inline std::size_t used_slots(const kernels::AttentionTask& task, std::size_t page) {
  std::uint32_t visible = 0;
  for (std::size_t q = 0; q < task.query_count; ++q) visible |= task.queries[q].visible[page];
  return kPageSlots - std::countl_zero(visible);
}

inline void attend(const kernels::PageLayout& layout, const kernels::AttentionTask& task) {
  const Eigen::Index count = index(task.query_count);
  const Eigen::Index key_width = index(layout.qk_dim);
  const Eigen::Index value_width = index(layout.value_width);
  constexpr Eigen::Index kSlots = kPageSlots;
  const auto floats_at = [&](std::size_t page, std::size_t offset) {
    return reinterpret_cast<const float*>(task.pages[page].bytes + task.head_offset + offset);
  };
  Rows queries = Rows::Zero(kPatchRows, key_width);
  for (Eigen::Index q = 0; q < count; ++q)
    queries.row(q) = matrix_at(task.queries[q].values, 1, layout.qk_dim) /
                     std::sqrt(static_cast<float>(key_width));

  Eigen::Map<Rows> scores(task.scores, kPatchRows, index(task.page_count) * kSlots);
  const auto fill_unseen = [&](float value) {
    for (Eigen::Index q = 0; q < count; ++q)
      for (std::size_t page = 0; page < task.page_count; ++page)
        for (std::uint32_t unseen = ~task.queries[q].visible[page]; unseen != 0;
             unseen &= unseen - 1)
          scores(q, index(page) * kSlots + std::countr_zero(unseen)) = value;
  };
  for (std::size_t page = 0; page < task.page_count; ++page)
    for (Eigen::Index slot = 0; slot < kSlots; slot += kPatchWidth)
      scores.block<kPatchRows, kPatchWidth>(0, index(page) * kSlots + slot) =
          multiply_patch({queries.data(), key_width}, {floats_at(page, 0) + slot, kSlots},
                         key_width, queries.data());
  fill_unseen(-INFINITY);
  for (Eigen::Index q = 0; q < count; ++q)
    scores.row(q) = (scores.row(q).array() - scores.row(q).maxCoeff()).exp();
  fill_unseen(0);  // Eigen's exp() stops short of it

  Rows out = Rows::Zero(kPatchRows, value_width);
  for (std::size_t page = 0; page < task.page_count; ++page)
    for (Eigen::Index dim = 0; dim < value_width; dim += kPatchWidth)
      out.block<kPatchRows, kPatchWidth>(0, dim) +=
          multiply_patch({&scores(0, index(page) * kSlots), scores.cols()},
                         {floats_at(page, layout.values) + dim, value_width},
                         index(used_slots(task, page)), task.scores);
  for (Eigen::Index q = 0; q < count; ++q)
    Eigen::Map<Eigen::RowVectorXf>(task.queries[q].out, index(layout.v_dim)) =
        out.row(q).head(index(layout.v_dim)) / scores.row(q).sum();
}

}  // namespace
}  // namespace needle::model::exact
