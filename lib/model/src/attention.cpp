#include "needle/model/attention.h"

#include <algorithm>
#include <cmath>

#include "exact.h"

namespace needle::model {

using kernels::AttentionTask;
using kernels::kPageSlots;

constexpr std::size_t kMostQueries = AttentionTask::kMostQueries;

Attention::Attention(const Model& model, std::size_t threads)
    : model_(model),
      g_(model.geometry()),
      kernels_(model.kernels()),
      at_(g_),
      group_(g_.heads / g_.kv_heads),
      angles_(Tile::kMostRows, g_.qk_dim),
      scratch_(threads) {
  // In float32, as the model was trained: at late positions the rounding shows.
  for (std::size_t i = 0; i < g_.qk_dim; i += 2)
    frequencies_.push_back(
        1 / std::pow(g_.rope_theta, static_cast<float>(i) / static_cast<float>(g_.qk_dim)));
  global_views_.reserve(Tile::kMostRows);
  local_views_.reserve(Tile::kMostRows);
  for (Scratch& scratch : scratch_) scratch.out.resize(kMostQueries * g_.v_dim);
}

void Attention::prepare(const Tile& tile) {
  tile_ = tile;
  std::size_t most_pages = 0;
  for (std::size_t i = 0; i < tile.rows.size(); ++i) {
    most_pages = std::max(most_pages, tile.rows[i].sequence->cache_.capacity());
    for (std::size_t pair = 0; pair < frequencies_.size(); ++pair) {
      const float angle = static_cast<float>(tile.rows[i].position) * frequencies_[pair];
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
  pages_.reserve(2 * tile.rows.size() * most_pages);
  masks_.reserve(2 * tile.rows.size() * most_pages);

  for (IndexRange rows{0, 0}; rows.end < tile.rows.size();) {
    rows = {rows.end, rows.end + 1};
    while (rows.end < tile.rows.size() && (rows.size() + 1) * group_ <= kernels_.sweep_queries &&
           tile.rows[rows.end].sequence == tile.rows[rows.first].sequence)
      ++rows.end;
    add_view(rows, 0, global_views_);
    if (g_.sliding_window != 0) add_view(rows, g_.sliding_window, local_views_);
  }
}

void Attention::add_view(IndexRange rows, std::size_t horizon, std::vector<View>& views) {
  const KvCache& cache = tile_.rows[rows.first].sequence->cache_;
  const auto slots = [&](const KvCache::Page& page, std::size_t row) {
    return cache.visible_slots(page, tile_.rows[row].position, horizon);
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

std::span<const Attention::View> Attention::views_for(const Job& job) const {
  if (!job.needs_result) return {};
  return g_.is_global(job.layer) ? global_views_ : local_views_;
}

void Attention::run_part(const Job& job, std::size_t part, std::size_t thread) {
  const Share share{job.layer, IndexRange{0, g_.kv_heads}.part(part, tile_.threads()),
                    job.projections};
  project(share, job.input, 0, 1);
  remember(share);
  for (std::size_t kv_head = share.kv_heads.first; kv_head < share.kv_heads.end; ++kv_head)
    for (const View& view : views_for(job))
      look_back(share, kv_head, view, {0, group_}, scratch_[thread]);
}

void Attention::run(const Job& job) {
  const std::span<const View> views = views_for(job);
  const std::size_t threads = tile_.threads();
  const Share whole{job.layer, {0, g_.kv_heads}, job.projections};
  tile_.share(threads, [&](std::size_t part, std::size_t /*thread*/) {
    project(whole, job.input, part, threads);
  });
  tile_.in_turn([&] { remember(whole); });
  if (views.empty()) return;
  const std::size_t parts =
      std::clamp<std::size_t>(threads / (views.size() * g_.kv_heads), 1, group_);
  tile_.share(g_.kv_heads * views.size() * parts, [&](std::size_t task, std::size_t thread) {
    look_back(whole, task / parts / views.size(), views[task / parts % views.size()],
              IndexRange{0, group_}.part(task % parts, parts), scratch_[thread]);
  });
}

// One of `parts` parts of the share's rows of each matrix.
void Attention::project(const Share& share, const ProductInput& input, std::size_t part,
                        std::size_t parts) const {
  const LayerWeights& w = model_.weights().layers[share.layer];
  const auto multiply = [&](const Matrix& matrix, std::size_t out_offset,
                            std::size_t rows_per_head) {
    const IndexRange rows =
        IndexRange{share.kv_heads.first * rows_per_head, share.kv_heads.end * rows_per_head}.part(
            part, parts);
    matrix.multiply(input, rows.first, rows.size(), share.projections[0] + out_offset + rows.first,
                    share.projections.stride());
  };
  multiply(w.q_proj, 0, group_ * g_.qk_dim);
  multiply(w.k_proj, at_.k, g_.qk_dim);
  multiply(w.v_proj, at_.v, g_.v_dim);
  multiply(w.gate_proj, at_.gate, group_ * g_.v_dim);
}

void Attention::apply_taps(const Share& share, std::size_t row) const {
  const LayerWeights& w = model_.weights().layers[share.layer];
  Sequence& sequence = *tile_.rows[row].sequence;
  const std::size_t position = tile_.rows[row].position;
  float* past[Geometry::kMaxTaps];
  for (std::size_t j = 0; j < g_.qkv_taps; ++j)
    past[j] = sequence.projections_.row(share.layer, position, j);

  const auto convolve = [&](const float* taps, std::size_t offset, std::size_t per_head) {
    const std::size_t first = share.kv_heads.first * per_head;
    const std::size_t count = share.kv_heads.size() * per_head;
    float* values = share.projections[row] + offset + first;
    const float* inputs[Geometry::kMaxTaps];
    for (std::size_t j = 0; j < g_.qkv_taps; ++j) inputs[j] = past[j] + offset + first;
    if (sequence.is_hidden(position)) std::fill_n(values, count, 0.0F);
    std::copy_n(values, count, past[0] + offset + first);
    kernels_.convolve(taps + first, g_.kv_heads * per_head, inputs, g_.qkv_taps, values, count);
  };
  convolve(w.q_taps, 0, group_ * g_.qk_dim);
  convolve(w.k_taps, at_.k, g_.qk_dim);
  convolve(w.v_taps, at_.v, g_.v_dim);
}

// Finishes the queries, keys and values, and adds the last two to the cache.
void Attention::remember(const Share& share) {
  const LayerWeights& w = model_.weights().layers[share.layer];
  const std::size_t rows = tile_.rows.size();
  for (std::size_t row = 0; g_.qkv_taps > 0 && row < rows; ++row) apply_taps(share, row);

  const kernels::HeadRows heads{rows, share.projections.stride(), g_.qk_dim, angles_[0],
                                angles_.stride()};
  const std::size_t first = share.kv_heads.first * g_.qk_dim;
  kernels_.norm_and_rotate(share.projections[0] + group_ * first, group_ * share.kv_heads.size(),
                           w.q_norm, heads);
  kernels_.norm_and_rotate(share.projections[0] + at_.k + first, share.kv_heads.size(), w.k_norm,
                           heads);

  const auto store = model_.arithmetic().exact ? exact::store : kernels_.store;
  for (std::size_t kv_head = share.kv_heads.first; kv_head < share.kv_heads.end; ++kv_head) {
    for (std::size_t i = 0; i < rows; ++i) {
      const Row& row = tile_.rows[i];
      const float* values = share.projections[i];
      store(model_.page_layout(), values + at_.k + kv_head * g_.qk_dim,
            values + at_.v + kv_head * g_.v_dim,
            row.sequence->cache_.page_to_write(row.position) +
                model_.page_offset(share.layer, kv_head),
            row.position % kPageSlots);
    }
  }
}

// `heads` counts within the KV head's group.
void Attention::look_back(const Share& share, std::size_t kv_head, const View& view,
                          IndexRange heads, Scratch& scratch) const {
  kernels::Query queries[kMostQueries];
  float* gates[kMostQueries];
  AttentionTask task{
      .queries = queries,
      .pages = &pages_[view.pages.first],
      .page_count = view.pages.size(),
      .head_offset = model_.page_offset(share.layer, kv_head),
      .next_offset = kv_head + 1 < share.kv_heads.end
                         ? model_.page_offset(share.layer, kv_head + 1)
                         : model_.page_offset((share.layer + 1) % g_.layers, share.kv_heads.first),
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
    for (std::size_t head = kv_head * group_ + heads.first; head < kv_head * group_ + heads.end;
         ++head) {
      const std::size_t i = task.query_count++;
      queries[i] = {share.projections[row] + head * g_.qk_dim, visible, &scratch.out[i * g_.v_dim]};
      gates[i] = share.projections[row] + at_.gate + head * g_.v_dim;
      if (task.query_count == kernels_.sweep_queries) run_task();
    }
  }
  if (task.query_count > 0) run_task();
}

}  // namespace needle::model
