#include "needle/model/attention.h"

#include <algorithm>
#include <cmath>

#include "needle/model/exact.h"

namespace needle {

using kernels::AttentionTask;
using kernels::kPageSlots;

Attention::Attention(const Model& model, kernels::ThreadTeam& team, std::size_t most_rows)
    : model_(model),
      g_(model.geometry()),
      kernels_(model.kernels()),
      team_(team),
      at_(g_),
      group_(g_.heads / g_.kv_heads),
      angles_(most_rows, g_.qk_dim),
      scratch_(team.size()) {
  // In float32, as the model was trained: at late positions the rounding shows.
  for (std::size_t i = 0; i < g_.qk_dim; i += 2)
    frequencies_.push_back(
        1 / std::pow(g_.rope_theta, static_cast<float>(i) / static_cast<float>(g_.qk_dim)));
  visible_ranges_.reserve(2 * most_rows);
  for (Scratch& scratch : scratch_) scratch.out.resize(group_ * g_.v_dim);
}

void Attention::prepare(const Block& block) {
  std::size_t most_pages = 0;
  for (const Block::Row& row : block.rows)
    most_pages = std::max(most_pages, row.sequence->cache_.capacity());
  for (Scratch& scratch : scratch_) {
    scratch.scores.resize(AttentionTask::kSweep * most_pages * kPageSlots);
    scratch.integers.resize(AttentionTask::kSweep * (most_pages * kPageSlots + g_.qk_dim));
  }
  visible_.clear();
  visible_.reserve(2 * block.rows.size() * most_pages);
  visible_ranges_.clear();

  for (std::size_t i = 0; i < block.rows.size(); ++i) {
    const Block::Row& row = block.rows[i];
    for (std::size_t pair = 0; pair < frequencies_.size(); ++pair) {
      const float angle = static_cast<float>(row.position) * frequencies_[pair];
      angles_[i][pair] = std::cos(angle);
      angles_[i][frequencies_.size() + pair] = std::sin(angle);
    }
    for (const std::size_t horizon : {std::size_t{0}, g_.sliding_window}) {
      const std::size_t first = visible_.size();
      row.sequence->cache_.list_visible(row.position, horizon, visible_);
      visible_ranges_.push_back({first, visible_.size()});
    }
  }
}

void Attention::run(const Block& block, std::size_t layer, RowBuffer& projections) {
  // A unit is one KV head of one sequence. Its rows must be remembered in order, and before any is
  // looked back from. If the units share out evenly, one thread does both while its cache is warm.
  const std::size_t units = block.runs.size() * g_.kv_heads;
  const bool whole_units = units % team_.size() == 0 || units >= 4 * team_.size();
  team_.run(units, [&](std::size_t unit, std::size_t thread) {
    const RowRange rows = block.runs[unit / g_.kv_heads];
    const std::size_t kv_head = unit % g_.kv_heads;
    for (std::size_t row = rows.first; row < rows.end; ++row)
      remember(block, row, layer, kv_head, projections[row]);
    if (!whole_units) return;
    for (std::size_t row = rows.first; row < rows.end; ++row)
      look_back(row, layer, kv_head, {0, group_}, projections[row], scratch_[thread]);
  });
  if (whole_units) return;

  const std::size_t rows = block.rows.size();
  const std::size_t parts = std::clamp<std::size_t>(team_.size() / (rows * g_.kv_heads), 1, group_);
  team_.run(g_.kv_heads * rows * parts, [&](std::size_t task, std::size_t thread) {
    const std::size_t row = task / parts % rows;
    look_back(row, layer, task / parts / rows, RowRange{0, group_}.part(task % parts, parts),
              projections[row], scratch_[thread]);
  });
}

void Attention::apply_taps(const Block::Row& row, std::size_t layer, std::size_t kv_head,
                           float* values) const {
  const LayerWeights& w = model_.weights().layers[layer];
  float* past[Geometry::kMaxTaps];
  for (std::size_t j = 0; j < g_.qkv_taps; ++j)
    past[j] = row.sequence->projections_.row(layer, row.position, j);

  const auto convolve = [&](const float* taps, std::size_t first, std::size_t end) {
    const std::size_t width = (end - first) / g_.kv_heads;
    const std::size_t start = first + kv_head * width;
    const float* inputs[Geometry::kMaxTaps];
    for (std::size_t j = 0; j < g_.qkv_taps; ++j) inputs[j] = past[j] + start;
    std::copy_n(values + start, width, past[0] + start);
    kernels_.convolve(taps + kv_head * width, end - first, inputs, g_.qkv_taps, values + start,
                      width);
  };
  convolve(w.q_taps, 0, at_.k);
  convolve(w.k_taps, at_.k, at_.v);
  convolve(w.v_taps, at_.v, at_.gate);
}

// Finishes the KV head's queries, key and value, and adds the last two to the cache.
void Attention::remember(const Block& block, std::size_t row, std::size_t layer,
                         std::size_t kv_head, float* values) {
  const LayerWeights& w = model_.weights().layers[layer];
  const auto [sequence, position] = block.rows[row];
  if (g_.qkv_taps > 0) apply_taps(block.rows[row], layer, kv_head, values);

  float* queries = values + kv_head * group_ * g_.qk_dim;
  float* key = values + at_.k + kv_head * g_.qk_dim;
  const auto head = [&](std::size_t i) { return i < group_ ? queries + i * g_.qk_dim : key; };
  for (std::size_t i = 0; i <= group_; ++i)
    kernels_.norm(head(i), i < group_ ? w.q_norm : w.k_norm, head(i), g_.qk_dim);
  for (std::size_t i = 0; i <= group_; ++i) kernels_.rotate(head(i), angles_[row], g_.qk_dim / 2);

  const auto store = model_.arithmetic().exact ? exact::store : kernels_.store;
  store(model_.page_layout(), key, values + at_.v + kv_head * g_.v_dim,
        sequence->cache_.page_to_write(position) + model_.page_offset(layer, kv_head),
        position % kPageSlots);
}

// `queries` counts within the KV head's group.
void Attention::look_back(std::size_t row, std::size_t layer, std::size_t kv_head, RowRange queries,
                          float* values, Scratch& scratch) const {
  const RowRange pages = visible_ranges_[2 * row + (g_.is_global(layer) ? 0 : 1)];
  const std::size_t head = kv_head * group_ + queries.first;
  const auto attend = model_.arithmetic().exact ? exact::attend : kernels_.attend;
  attend(model_.page_layout(), {.queries = values + head * g_.qk_dim,
                                .query_count = queries.size(),
                                .pages = &visible_[pages.first],
                                .page_count = pages.size(),
                                .head_offset = model_.page_offset(layer, kv_head),
                                .out = scratch.out.data(),
                                .scores = scratch.scores.data(),
                                .integers = scratch.integers.data()});
  kernels_.gate(values + at_.gate + head * g_.v_dim, scratch.out.data(), queries.size() * g_.v_dim);
}

}  // namespace needle
