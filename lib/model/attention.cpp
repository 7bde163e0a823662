#include "needle/model/attention.h"

#include <algorithm>
#include <cmath>

#include "needle/model/exact.h"

namespace needle {

using kernels::AttentionTask;
using kernels::kPageSlots;

constexpr std::size_t kMostQueries = AttentionTask::kMostQueries;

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
  global_views_.reserve(most_rows);
  local_views_.reserve(most_rows);
  views_of_runs_.reserve(most_rows);
  for (Scratch& scratch : scratch_) scratch.out.resize(kMostQueries * g_.v_dim);
}

void Attention::prepare(const Block& block) {
  std::size_t most_pages = 0;
  for (std::size_t i = 0; i < block.rows.size(); ++i) {
    most_pages = std::max(most_pages, block.rows[i].sequence->cache_.capacity());
    for (std::size_t pair = 0; pair < frequencies_.size(); ++pair) {
      const float angle = static_cast<float>(block.rows[i].position) * frequencies_[pair];
      angles_[i][pair] = std::cos(angle);
      angles_[i][frequencies_.size() + pair] = std::sin(angle);
    }
  }
  for (Scratch& scratch : scratch_) {
    scratch.scores.resize(kMostQueries * most_pages * kPageSlots);
    scratch.integers.resize(kMostQueries *
                            std::max(most_pages * kPageSlots, 2 * model_.page_layout().key_pairs));
  }
  pages_.clear();
  masks_.clear();
  global_views_.clear();
  local_views_.clear();
  views_of_runs_.clear();
  pages_.reserve(2 * block.rows.size() * most_pages);
  masks_.reserve(2 * block.rows.size() * most_pages);

  const std::size_t together = std::max<std::size_t>(1, kernels_.sweep_queries / group_);
  for (const RowRange& run : block.runs) {
    const std::size_t first_view = global_views_.size();
    for (std::size_t first = run.first; first < run.end; first += together) {
      const RowRange rows{first, std::min(first + together, run.end)};
      add_view(block, rows, 0, global_views_);
      if (g_.sliding_window != 0) add_view(block, rows, g_.sliding_window, local_views_);
    }
    views_of_runs_.push_back({first_view, global_views_.size()});
  }
}

void Attention::add_view(const Block& block, RowRange rows, std::size_t horizon,
                         std::vector<View>& views) {
  const KvCache& cache = block.rows[rows.first].sequence->cache_;
  const auto slots = [&](const KvCache::Page& page, std::size_t row) {
    return cache.visible_slots(page, block.rows[row].position, horizon);
  };
  const auto is_seen = [&](const KvCache::Page& page) {
    for (std::size_t row = rows.first; row < rows.end; ++row)
      if (slots(page, row) != 0) return true;
    return false;
  };
  const std::size_t first_page = pages_.size();
  for (const KvCache::Page& page : cache.pages())
    if (is_seen(page)) pages_.push_back({page.bytes, page.first});
  views.push_back({rows, {first_page, pages_.size()}, masks_.size()});
  for (std::size_t row = rows.first; row < rows.end; ++row)
    for (const KvCache::Page& page : cache.pages())
      if (is_seen(page)) masks_.push_back(slots(page, row));
}

// A thread takes `heads_in_share` neighbouring heads, and the same ones in the next layer.
Attention::Unit Attention::unit(std::size_t layer, std::size_t kv_head,
                                std::size_t heads_in_share) const {
  if ((kv_head + 1) % heads_in_share != 0)
    return {layer, kv_head, model_.page_offset(layer, kv_head + 1)};
  return {layer, kv_head,
          model_.page_offset((layer + 1) % g_.layers, kv_head + 1 - heads_in_share)};
}

void Attention::run(const Block& block, std::size_t layer, RowBuffer& projections) {
  const std::vector<View>& views = g_.is_global(layer) ? global_views_ : local_views_;
  const std::size_t threads = team_.size();
  const std::size_t runs = block.runs.size();
  const std::size_t heads_in_share = g_.kv_heads % threads == 0 ? g_.kv_heads / threads : 1;

  // A sequence's rows are remembered in order, and before any looks back. If the heads of the
  // sequences share out evenly, one thread does both for a head, while its cache is warm.
  const bool together = g_.kv_heads * runs % threads == 0 || g_.kv_heads * runs >= 4 * threads;
  team_.run(g_.kv_heads * runs, [&](std::size_t task, std::size_t thread) {
    const Unit current = unit(layer, task / runs, heads_in_share);
    remember(block, block.runs[task % runs], current, projections);
    const RowRange own = views_of_runs_[task % runs];
    for (std::size_t view = own.first; together && view < own.end; ++view)
      look_back(views[view], current, {0, group_}, projections, scratch_[thread]);
  });
  if (together) return;

  const std::size_t parts =
      std::clamp<std::size_t>(threads / (views.size() * g_.kv_heads), 1, group_);
  team_.run(g_.kv_heads * views.size() * parts, [&](std::size_t task, std::size_t thread) {
    look_back(views[task / parts % views.size()], unit(layer, task / parts / views.size(), 1),
              RowRange{0, group_}.part(task % parts, parts), projections, scratch_[thread]);
  });
}

void Attention::apply_taps(const Block::Row& row, const Unit& unit, float* values) const {
  const LayerWeights& w = model_.weights().layers[unit.layer];
  float* past[Geometry::kMaxTaps];
  for (std::size_t j = 0; j < g_.qkv_taps; ++j)
    past[j] = row.sequence->projections_.row(unit.layer, row.position, j);

  const auto convolve = [&](const float* taps, std::size_t first, std::size_t width) {
    const std::size_t start = first + unit.kv_head * width;
    const float* inputs[Geometry::kMaxTaps];
    for (std::size_t j = 0; j < g_.qkv_taps; ++j) inputs[j] = past[j] + start;
    std::copy_n(values + start, width, past[0] + start);
    kernels_.convolve(taps + unit.kv_head * width, g_.kv_heads * width, inputs, g_.qkv_taps,
                      values + start, width);
  };
  convolve(w.q_taps, 0, group_ * g_.qk_dim);
  convolve(w.k_taps, at_.k, g_.qk_dim);
  convolve(w.v_taps, at_.v, g_.v_dim);
}

// Finishes the queries, keys and values of one sequence's rows, and adds the last two to its cache.
void Attention::remember(const Block& block, RowRange rows, const Unit& unit,
                         RowBuffer& projections) {
  const LayerWeights& w = model_.weights().layers[unit.layer];
  for (std::size_t row = rows.first; g_.qkv_taps > 0 && row < rows.end; ++row)
    apply_taps(block.rows[row], unit, projections[row]);

  const std::size_t queries = unit.kv_head * group_ * g_.qk_dim;
  const std::size_t key = at_.k + unit.kv_head * g_.qk_dim;
  const kernels::HeadRows heads{.rows = rows.size(),
                                .stride = projections.stride(),
                                .dim = g_.qk_dim,
                                .angles = angles_[rows.first],
                                .angle_stride = angles_.stride()};
  kernels_.norm_and_rotate(projections[rows.first] + queries, group_, w.q_norm, heads);
  kernels_.norm_and_rotate(projections[rows.first] + key, 1, w.k_norm, heads);

  const auto store = model_.arithmetic().exact ? exact::store : kernels_.store;
  const std::size_t offset = model_.page_offset(unit.layer, unit.kv_head);
  for (std::size_t row = rows.first; row < rows.end; ++row) {
    const auto [sequence, position] = block.rows[row];
    store(model_.page_layout(), projections[row] + key,
          projections[row] + at_.v + unit.kv_head * g_.v_dim,
          sequence->cache_.page_to_write(position) + offset, position % kPageSlots);
  }
}

// `heads` counts within the KV head's group.
void Attention::look_back(const View& view, const Unit& unit, RowRange heads,
                          RowBuffer& projections, Scratch& scratch) const {
  kernels::Query queries[kMostQueries];
  float* gates[kMostQueries];
  AttentionTask task{.queries = queries,
                     .pages = &pages_[view.pages.first],
                     .page_count = view.pages.size(),
                     .head_offset = model_.page_offset(unit.layer, unit.kv_head),
                     .next_offset = unit.next_offset,
                     .scores = scratch.scores.data(),
                     .integers = scratch.integers.data()};
  const auto attend = model_.arithmetic().exact ? exact::attend : kernels_.attend;
  const auto run_task = [&] {
    attend(model_.page_layout(), task);
    for (std::size_t i = 0; i < task.query_count; ++i)
      kernels_.gate(gates[i], queries[i].out, g_.v_dim);
    task.query_count = 0;
  };

  const std::uint32_t* visible = &masks_[view.first_mask];
  for (std::size_t row = view.rows.first; row < view.rows.end; ++row, visible += task.page_count) {
    for (std::size_t head = unit.kv_head * group_ + heads.first;
         head < unit.kv_head * group_ + heads.end; ++head) {
      const std::size_t i = task.query_count++;
      queries[i] = {projections[row] + head * g_.qk_dim, visible, &scratch.out[i * g_.v_dim]};
      gates[i] = projections[row] + at_.gate + head * g_.v_dim;
      if (task.query_count == kernels_.sweep_queries) run_task();
    }
  }
  if (task.query_count > 0) run_task();
}

}  // namespace needle
