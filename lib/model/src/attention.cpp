#include "attention.h"

#include <algorithm>

#include "exact.h"

namespace needle::model {

using kernels::AttentionTask;
using kernels::kPageSlots;

constexpr std::size_t kMostQueries = AttentionTask::kMostQueries;

Attention::Attention(const Model& model, std::size_t threads, std::function<void()> idle_work)
    : model_(model),
      g_(model.geometry()),
      kernels_(model.kernels()),
      at_(g_),
      rotary_(g_),
      group_(g_.heads / g_.kv_heads),
      sweep_queries_(model.arithmetic().exact ? exact::kSweepQueries : kernels_.sweep_queries),
      idle_work_(std::move(idle_work)),
      projections_(Tile::kMostRows, at_.end),
      angles_(Tile::kMostRows, g_.qk_dim),
      scratch_(threads) {
  global_visibility_.reserve(Tile::kMostRows);
  local_visibility_.reserve(Tile::kMostRows);
  for (Scratch& scratch : scratch_) scratch.out.resize(kMostQueries * g_.v_dim);
}

void Attention::prepare(const Tile& tile) {
  tile_ = tile;
  std::size_t max_pages = 0;
  for (std::size_t i = 0; i < tile.rows.size(); ++i) {
    max_pages = std::max(max_pages, tile.rows[i].sequence->cache_.capacity());
    rotary_.write(tile.rows[i].position, angles_[i]);
  }
  for (Scratch& scratch : scratch_) {
    scratch.scores.resize(kMostQueries * max_pages * kPageSlots);
    scratch.integers.resize(kMostQueries *
                            std::max(max_pages * kPageSlots, model_.page_layout().key_width));
  }
  pages_.clear();
  masks_.clear();
  global_visibility_.clear();
  local_visibility_.clear();
  pages_.reserve(2 * tile.rows.size() * max_pages);
  masks_.reserve(2 * tile.rows.size() * max_pages);

  for (IndexRange rows{0, 0}; rows.end < tile.rows.size();) {
    rows = {rows.end, rows.end + 1};
    while (rows.end < tile.rows.size() && (rows.size() + 1) * group_ <= sweep_queries_ &&
           tile.rows[rows.end].sequence == tile.rows[rows.first].sequence)
      ++rows.end;
    add_visibility(rows, 0, global_visibility_);
    if (g_.sliding_window != 0) add_visibility(rows, g_.sliding_window, local_visibility_);
  }
}

void Attention::add_visibility(IndexRange rows, std::size_t sliding_window,
                               std::vector<Visibility>& blocks) {
  const KvCache& cache = tile_.rows[rows.first].sequence->cache_;
  const auto slots = [&](const KvCache::Page& page, std::size_t row) {
    return cache.visible_slots(page, tile_.rows[row].position, sliding_window);
  };
  const auto is_seen = [&](const KvCache::Page& page) {
    for (std::size_t row = rows.first; row < rows.end; ++row)
      if (slots(page, row) != 0) return true;
    return false;
  };
  const std::size_t first_page = pages_.size();
  for (const KvCache::Page& page : cache.pages())
    if (is_seen(page)) pages_.push_back({page.bytes, page.first});
  blocks.push_back({rows, {first_page, pages_.size()}, masks_.size()});
  for (std::size_t row = rows.first; row < rows.end; ++row)
    for (const KvCache::Page& page : cache.pages())
      if (is_seen(page)) masks_.push_back(slots(page, row));
}

std::span<const Attention::Visibility> Attention::visibility_for(const LayerCall& call) const {
  if (!call.needs_output) return {};
  return g_.is_global(call.layer) ? global_visibility_ : local_visibility_;
}

void Attention::schedule(const LayerCall& call) {
  if (tile_.threads() > 1 && g_.kv_heads % tile_.threads() == 0)
    run_by_head(call);
  else
    run_by_stage(call);
}

// Each thread takes its own KV heads through every stage, so no data moves between cores until the
// output. This needs the heads to divide evenly among the threads.
void Attention::run_by_head(const LayerCall& call) {
  tile_.parallel_for(tile_.threads(), [this, call](std::size_t part, std::size_t thread) {
    const HeadSlice slice{call.layer, IndexRange{0, g_.kv_heads}.part(part, tile_.threads()),
                          projections_};
    project(slice, call.input, 0, 1);
    update_cache(slice);
    for (std::size_t kv_head = slice.kv_heads.first; kv_head < slice.kv_heads.end; ++kv_head)
      for (const Visibility& block : visibility_for(call))
        attend(slice, kv_head, block, {0, group_}, scratch_[thread]);
    // The calling thread starts part 0 while the workers are still waking, so it finishes first.
    if (part == 0 && call.needs_output) idle_work_();
  });
}

// The threads split each stage, and all finish it before the next begins.
void Attention::run_by_stage(const LayerCall& call) {
  const std::span<const Visibility> blocks = visibility_for(call);
  const std::size_t threads = tile_.threads();
  const HeadSlice whole{call.layer, {0, g_.kv_heads}, projections_};
  tile_.parallel_for(threads, [&](std::size_t part, std::size_t /*thread*/) {
    project(whole, call.input, part, threads);
  });
  tile_.in_order([&] { update_cache(whole); });
  if (blocks.empty()) return;
  const std::size_t parts =
      std::clamp<std::size_t>(threads / (blocks.size() * g_.kv_heads), 1, group_);
  tile_.parallel_for(
      g_.kv_heads * blocks.size() * parts, [&](std::size_t task, std::size_t thread) {
        attend(whole, task / parts / blocks.size(), blocks[task / parts % blocks.size()],
               IndexRange{0, group_}.part(task % parts, parts), scratch_[thread]);
      });
}

// Computes the slice's q, k, v and gate, or one of `parts` near-equal parts of each.
void Attention::project(const HeadSlice& slice, const ProductInput& input, std::size_t part,
                        std::size_t parts) const {
  const LayerWeights& w = model_.weights().layers[slice.layer];
  const auto multiply = [&](const Matrix& matrix, std::size_t out_offset,
                            std::size_t rows_per_head) {
    const IndexRange rows =
        IndexRange{slice.kv_heads.first * rows_per_head, slice.kv_heads.end * rows_per_head}.part(
            part, parts);
    matrix.multiply(input, rows.first, rows.size(), slice.projections[0] + out_offset + rows.first,
                    slice.projections.stride());
  };
  multiply(w.q_proj, 0, group_ * g_.qk_dim);
  multiply(w.k_proj, at_.k, g_.qk_dim);
  multiply(w.v_proj, at_.v, g_.v_dim);
  multiply(w.gate_proj, at_.gate, group_ * g_.v_dim);
}

void Attention::apply_taps(const HeadSlice& slice, std::size_t row) const {
  const LayerWeights& w = model_.weights().layers[slice.layer];
  Sequence& sequence = *tile_.rows[row].sequence;
  const std::size_t position = tile_.rows[row].position;
  float* past[Geometry::kMaxTaps];
  for (std::size_t j = 0; j < g_.qkv_taps; ++j)
    past[j] = sequence.projections_.row(slice.layer, position, j);

  const auto convolve = [&](const float* taps, std::size_t offset, std::size_t per_head) {
    const std::size_t first = slice.kv_heads.first * per_head;
    const std::size_t count = slice.kv_heads.size() * per_head;
    float* values = slice.projections[row] + offset + first;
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

// Applies the taps, norms and rotation, and stores the keys and values in the cache.
void Attention::update_cache(const HeadSlice& slice) {
  const LayerWeights& w = model_.weights().layers[slice.layer];
  const std::size_t rows = tile_.rows.size();
  for (std::size_t row = 0; g_.qkv_taps > 0 && row < rows; ++row) apply_taps(slice, row);

  const kernels::HeadRows heads{rows, slice.projections.stride(), g_.qk_dim, angles_[0],
                                angles_.stride()};
  const std::size_t first = slice.kv_heads.first * g_.qk_dim;
  kernels_.norm_and_rotate(slice.projections[0] + group_ * first, group_ * slice.kv_heads.size(),
                           w.q_norm, heads);
  kernels_.norm_and_rotate(slice.projections[0] + at_.k + first, slice.kv_heads.size(), w.k_norm,
                           heads);

  const auto store = model_.arithmetic().exact ? exact::store : kernels_.store;
  for (std::size_t kv_head = slice.kv_heads.first; kv_head < slice.kv_heads.end; ++kv_head) {
    for (std::size_t i = 0; i < rows; ++i) {
      const Row& row = tile_.rows[i];
      const float* values = slice.projections[i];
      store(model_.page_layout(), values + at_.k + kv_head * g_.qk_dim,
            values + at_.v + kv_head * g_.v_dim,
            row.sequence->cache_.page_to_write(row.position) +
                model_.page_offset(slice.layer, kv_head),
            row.position % kPageSlots);
    }
  }
}

// gate = softmax(q . keys / sqrt(qk_dim)) values * logistic(gate), for the block's rows. `heads`
// are query heads, numbered from 0 among those that use this KV head.
void Attention::attend(const HeadSlice& slice, std::size_t kv_head, const Visibility& block,
                       IndexRange heads, Scratch& scratch) const {
  kernels::Query queries[kMostQueries];
  float* gates[kMostQueries];
  AttentionTask task{
      .queries = queries,
      .pages = &pages_[block.pages.first],
      .page_count = block.pages.size(),
      .head_offset = model_.page_offset(slice.layer, kv_head),
      .next_offset = kv_head + 1 < slice.kv_heads.end
                         ? model_.page_offset(slice.layer, kv_head + 1)
                         : model_.page_offset((slice.layer + 1) % g_.layers, slice.kv_heads.first),
      .upcoming = model_.weights().layers[slice.layer].out_proj.part(kv_head, g_.kv_heads),
      .scores = scratch.scores.data(),
      .integers = scratch.integers.data()};
  const auto kernel =
      model_.arithmetic().exact ? exact::kernels_for(kernels_).attend : kernels_.attend;
  const auto run_task = [&] {
    kernel(model_.page_layout(), task);
    for (std::size_t i = 0; i < task.query_count; ++i)
      kernels_.gate(gates[i], queries[i].out, g_.v_dim);
    task.query_count = 0;
  };

  const std::uint32_t* visible = &masks_[block.first_mask];
  for (std::size_t row = block.rows.first; row < block.rows.end;
       ++row, visible += task.page_count) {
    for (std::size_t head = kv_head * group_ + heads.first; head < kv_head * group_ + heads.end;
         ++head) {
      const std::size_t i = task.query_count++;
      queries[i] = {slice.projections[row] + head * g_.qk_dim, visible, &scratch.out[i * g_.v_dim]};
      gates[i] = slice.projections[row] + at_.gate + head * g_.v_dim;
      if (task.query_count == sweep_queries_) run_task();
    }
  }
  if (task.query_count > 0) run_task();
}

}  // namespace needle::model
