#include "exact.h"

#include <algorithm>
#include <cmath>

#include <Eigen/Core>

namespace needle::model::exact {
namespace {

using kernels::kPageSlots;
using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using ConstVector = Eigen::Map<const Eigen::VectorXf>;

Eigen::Index index(std::size_t size) { return static_cast<Eigen::Index>(size); }

// Calls visit(key, value) for each visible position.
template <typename Visit>
void each_visible(const kernels::PageLayout& layout, const kernels::AttentionTask& task,
                  const kernels::Query& query, Visit visit) {
  for (std::size_t page = 0; page < task.page_count; ++page) {
    const std::uint8_t* head = task.pages[page].bytes + task.head_offset;
    const auto* keys = reinterpret_cast<const float*>(head);
    const auto* values = reinterpret_cast<const float*>(head + layout.values);
    for (std::size_t slot = 0; slot < kPageSlots; ++slot)
      if ((query.visible[page] >> slot & 1) != 0)
        visit(ConstVector(keys + slot * layout.qk_dim, index(layout.qk_dim)),
              ConstVector(values + slot * layout.v_dim, index(layout.v_dim)));
  }
}

}  // namespace

void multiply(const float* weights, std::size_t rows, std::size_t cols, const float* inputs,
              std::size_t tokens, float* out, std::size_t out_stride) {
  const Eigen::Map<const Rows> w(weights, index(rows), index(cols));
  const Eigen::Map<const Rows> x(inputs, index(tokens), index(cols));
  Eigen::Map<Rows, Eigen::Unaligned, Eigen::OuterStride<>> y(out, index(tokens), index(rows),
                                                             index(out_stride));
  y.noalias() = x * w.transpose();
}

kernels::PageLayout page_layout(std::size_t qk_dim, std::size_t v_dim) {
  return {.qk_dim = qk_dim,
          .v_dim = v_dim,
          .values = kPageSlots * qk_dim * sizeof(float),
          .bytes = kPageSlots * (qk_dim + v_dim) * sizeof(float)};
}

void store(const kernels::PageLayout& layout, const float* key, const float* value,
           std::uint8_t* head, std::size_t slot) {
  std::copy_n(key, layout.qk_dim, reinterpret_cast<float*>(head) + slot * layout.qk_dim);
  std::copy_n(value, layout.v_dim,
              reinterpret_cast<float*>(head + layout.values) + slot * layout.v_dim);
}

void attend(const kernels::PageLayout& layout, const kernels::AttentionTask& task) {
  const float scale = 1 / std::sqrt(static_cast<float>(layout.qk_dim));
  for (std::size_t q = 0; q < task.query_count; ++q) {
    const ConstVector query(task.queries[q].values, index(layout.qk_dim));
    std::size_t count = 0;
    each_visible(layout, task, task.queries[q],
                 [&](const ConstVector& key, const ConstVector& /*value*/) {
                   task.scores[count++] = query.dot(key) * scale;
                 });
    Eigen::Map<Eigen::ArrayXf> weights(task.scores, index(count));
    weights = (weights - weights.maxCoeff()).exp();
    weights /= weights.sum();

    Eigen::Map<Eigen::VectorXf> out(task.queries[q].out, index(layout.v_dim));
    out.setZero();
    const float* weight = task.scores;
    each_visible(
        layout, task, task.queries[q],
        [&](const ConstVector& /*key*/, const ConstVector& value) { out += *weight++ * value; });
  }
}

}  // namespace needle::model::exact
