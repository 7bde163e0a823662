#include "needle/model/forward.h"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "needle/kernels/processors.h"

namespace needle {
namespace {

// A tile unpacks each weight once, so it should be long; and it should stay in a core's cache.
constexpr std::size_t kUsualTileRows = 48;
constexpr std::size_t kMostTileRows = kernels::QuantizedRows::kMostRows;
constexpr std::size_t kLeastTileRows = 4;

// Less than this many multiplications take less time than handing them to another thread.
constexpr std::size_t kLeastSharedWork = std::size_t{1} << 17;

// Products are split at multiples of the widest kernel's rows.
constexpr std::size_t kSplitRows = 32;

// A step of the published models is a few microseconds between meetings of the threads. Past this
// many, meeting costs more than it saves.
constexpr std::size_t kMostDefaultThreads = 4;

std::size_t thread_count(const Geometry& g, std::size_t asked) {
  if (asked != 0) return asked;
  if (ProjectionOffsets(g).end * g.d < kLeastSharedWork) return 1;
  return std::min(kernels::usable_processors(), kMostDefaultThreads);
}

std::size_t chunk_size(std::size_t threads, std::size_t asked) {
  // Scratch is 20 KB a row on the published models, so more threads get shorter tiles.
  const std::size_t usual =
      std::max(std::min<std::size_t>(threads, 2) * kUsualTileRows, threads * 24);
  return std::min(asked != 0 ? asked : usual, PassOptions::kMaxChunk);
}

}  // namespace

ForwardPass::ForwardPass(const Model& model, PassOptions options)
    : model_(model),
      g_(model.geometry()),
      weights_(model.weights()),
      kernels_(model.kernels()),
      at_(g_),
      team_(thread_count(g_, options.threads)),
      chunk_(chunk_size(team_.size(), options.chunk)),
      attention_(model, team_, chunk_),
      engram_(model, chunk_),
      lanes_(chunk_, g_.lanes * g_.d),
      mixing_(chunk_, g_.lanes * (2 + g_.lanes)),
      before_(chunk_, g_.d),
      after_(chunk_, g_.d),
      projections_(chunk_, std::max(at_.end, 2 * g_.d)),
      cells_(chunk_, g_.d) {
  block_.rows.reserve(chunk_);
  block_.runs.reserve(chunk_);
  const std::size_t widest =
      std::max({g_.lanes * g_.d, g_.heads * g_.v_dim, engram_.room(), weights_.embedding.room()});
  workspaces_.reserve(team_.size());
  for (std::size_t thread = 0; thread < team_.size(); ++thread)
    workspaces_.push_back(
        {ProductInput(model.arithmetic(), std::min(chunk_, kMostTileRows), widest, weights_.group),
         kernels::Buffer<float>(widest), kernels::Buffer<float>(5 * g_.hada_n)});
}

void ForwardPass::run(std::span<const Segment> segments) {
  gather_block(segments);
  attention_.prepare(block_);
  engram_.prepare(block_);

  // Threads meet only where a row needs other rows: at the engram's taps, and at attention.
  for (std::size_t layer = 0; layer < g_.layers; ++layer) {
    const auto site =
        static_cast<std::size_t>(std::ranges::find(g_.sites, layer) - g_.sites.begin());
    const bool has_engram = site < g_.sites.size();
    each_tile([&](const Tile& tile) {
      layer == 0 ? embed(tile) : finish_layer(tile, layer - 1);
      read_lanes(tile, layer);
      has_engram ? project_engram(tile, site) : project_attention(tile, layer);
    });
    if (has_engram) {
      for (std::size_t row = 0; row < block_.rows.size(); ++row)
        engram_.apply_taps(site, block_.rows[row], projections_[row] + g_.d);
      each_tile([&](const Tile& tile) {
        add_engram(tile);
        project_attention(tile, layer);
      });
    }
    pool_cells(layer);
    attention_.run(block_, layer, projections_);
  }
  each_tile([&](const Tile& tile) { finish_layer(tile, g_.layers - 1); });
  pool_cells(g_.layers);
}

std::size_t ForwardPass::run(Sequence& sequence, std::span<const TokenId> tokens) {
  while (!tokens.empty()) {
    const Segment segment{&sequence, tokens.first(std::min(chunk_, tokens.size()))};
    run({&segment, 1});
    tokens = tokens.subspan(segment.tokens.size());
  }
  return block_.rows.size() - 1;
}

std::span<float> ForwardPass::logits(std::span<const std::size_t> rows) {
  const std::size_t count = g_.logit_count();
  logits_.resize(rows.size() * count);
  Workspace& workspace = workspaces_.front();
  float* x = workspace.row.data();
  for (std::size_t first = 0; first < rows.size(); first += kMostTileRows) {
    const Tile tile{{first, std::min(first + kMostTileRows, rows.size())}, workspace, true};
    workspace.input.start(g_.d);
    for (const std::size_t row : rows.subspan(first, tile.size())) {
      mean_of_lanes(row, x);
      kernels_.norm(x, weights_.final_norm, x, g_.d);
      workspace.input.add_row(x);
    }
    multiply(tile, {{weights_.unembedding, 0, count, 0}}, &logits_[first * count], count);
  }
  return logits_;
}

void ForwardPass::gather_block(std::span<const Segment> segments) {
  block_.rows.clear();
  block_.runs.clear();
  pooling_ = false;
  for (const auto& [sequence, tokens] : segments) {
    const PositionRange positions{sequence->length(), sequence->length() + tokens.size()};
    sequence->cache_.extend(positions);
    sequence->tokens_.insert(sequence->tokens_.end(), tokens.begin(), tokens.end());
    block_.runs.push_back({block_.rows.size(), block_.rows.size() + tokens.size()});
    for (std::size_t position = positions.first; position < positions.end; ++position)
      block_.rows.push_back({sequence, position});
    pooling_ |= !sequence->heads_.empty();
  }
  assert(!block_.rows.empty() && block_.rows.size() <= chunk_);
}

template <typename Step>
void ForwardPass::each_tile(const Step& step) {
  const RowRange rows{0, block_.rows.size()};
  const std::size_t side_by_side =
      std::clamp<std::size_t>(rows.size() / kLeastTileRows, 1, team_.size());
  const std::size_t tiles =
      kernels::round_up(kernels::divide_up(rows.size(), kMostTileRows), side_by_side);
  team_.run(tiles, [&](std::size_t index, std::size_t thread) {
    step(Tile{rows.part(index, tiles), workspaces_[thread], tiles == 1});
  });
}

// The tile's input times each product, into rows from `out`.
void ForwardPass::multiply(const Tile& tile, std::initializer_list<Product> products, float* out,
                           std::size_t out_stride) {
  const ProductInput& input = tile.workspace.input;
  std::size_t total = 0;
  for (const Product& product : products) total += product.count;
  const std::size_t work = total * input.cols() * input.rows();
  const std::size_t shares =
      tile.alone ? std::clamp<std::size_t>(work / kLeastSharedWork, 1, team_.size()) : 1;
  const std::size_t share = kernels::round_up(kernels::divide_up(total, shares), kSplitRows);

  team_.run(kernels::divide_up(total, share), [&](std::size_t index, std::size_t /*thread*/) {
    std::size_t start = 0;  // of the product, with all of them end to end
    for (const Product& product : products) {
      const std::size_t first = std::max(start, index * share);
      const std::size_t end = std::min(start + product.count, (index + 1) * share);
      if (first < end)
        product.matrix.multiply(input, product.first + first - start, end - first,
                                out + product.out_offset + first - start, out_stride);
      start += product.count;
    }
  });
}

void ForwardPass::embed(const Tile& tile) {
  float* x = tile.workspace.row.data();
  for (std::size_t row = tile.first; row < tile.end; ++row) {
    const auto [sequence, position] = block_.rows[row];
    weights_.embedding.read(sequence->tokens()[position], x);
    kernels_.scale_add(x, std::sqrt(static_cast<float>(g_.d)), x, 0, g_.d);
    for (std::size_t lane = 0; lane < g_.lanes; ++lane)
      std::copy_n(x, g_.d, lanes_[row] + lane * g_.d);
  }
}

// Finds how the layer mixes the lanes, and blends them into its input.
void ForwardPass::read_lanes(const Tile& tile, std::size_t layer) {
  const LayerWeights& w = weights_.layers[layer];
  const std::size_t n = g_.lanes;
  ProductInput& input = tile.workspace.input;
  // The products are linear, so they take the lanes as they are and their results are scaled.
  float unit_scales[kMostTileRows];
  input.start(n * g_.d);
  for (std::size_t row = tile.first; row < tile.end; ++row) {
    unit_scales[row - tile.first] = kernels_.unit_scale(lanes_[row], n * g_.d);
    input.add_row(lanes_[row]);
    if (pooling_) mean_of_lanes(row, cells_[row]);
  }
  multiply(tile,
           {{weights_.phi_pre, layer * n, n, 0},
            {weights_.phi_post, layer * n, n, n},
            {weights_.phi_res, layer * n * n, n * n, 2 * n}},
           mixing_[tile.first], mixing_.stride());
  for (std::size_t row = tile.first; row < tile.end; ++row)
    kernels_.lane_gates(mixing_[row], n, unit_scales[row - tile.first], w.mixing_scale,
                        w.mixing_bias);
  kernels_.sinkhorn(mixing_[tile.first] + 2 * n, mixing_.stride(), tile.size(), n);
  for (std::size_t row = tile.first; row < tile.end; ++row) {
    kernels_.blend_lanes(lanes_[row], n, g_.d, mixing_[row], before_[row]);
    std::copy_n(before_[row], g_.d, after_[row]);
  }
}

// Leaves the key, then the value before its taps, in projections_.
void ForwardPass::project_engram(const Tile& tile, std::size_t site) {
  const EngramWeights& w = weights_.engrams[site];
  Workspace& workspace = tile.workspace;
  workspace.input.start(g_.engram_tables * g_.engram_sub_dim);
  for (std::size_t row = tile.first; row < tile.end; ++row) {
    engram_.look_up(site, row, workspace.row.data());
    workspace.input.add_row(workspace.row.data());
  }
  multiply(tile, {{w.key_proj, 0, g_.d, 0}, {w.value_proj, 0, g_.d, g_.d}},
           projections_[tile.first], projections_.stride());
}

void ForwardPass::add_engram(const Tile& tile) {
  for (std::size_t row = tile.first; row < tile.end; ++row)
    engram_.add(projections_[row], projections_[row] + g_.d, after_[row]);
}

void ForwardPass::project_attention(const Tile& tile, std::size_t layer) {
  const LayerWeights& w = weights_.layers[layer];
  Workspace& workspace = tile.workspace;
  workspace.input.start(g_.d);
  for (std::size_t row = tile.first; row < tile.end; ++row) {
    kernels_.norm(after_[row], w.norm_in, workspace.row.data(), g_.d);
    workspace.input.add_row(workspace.row.data());
  }
  multiply(tile,
           {{w.q_proj, 0, at_.k, 0},
            {w.k_proj, 0, at_.v - at_.k, at_.k},
            {w.v_proj, 0, at_.gate - at_.v, at_.v},
            {w.gate_proj, 0, at_.end - at_.gate, at_.gate}},
           projections_[tile.first], projections_.stride());
}

// From the attention's result to the next state of the lanes.
void ForwardPass::finish_layer(const Tile& tile, std::size_t layer) {
  const LayerWeights& w = weights_.layers[layer];
  const std::size_t n = g_.lanes;
  Workspace& workspace = tile.workspace;
  workspace.input.start(at_.end - at_.gate);
  for (std::size_t row = tile.first; row < tile.end; ++row)
    workspace.input.add_row(projections_[row] + at_.gate);
  multiply(tile, {{w.out_proj, 0, g_.d, 0}}, projections_[tile.first], projections_.stride());

  const auto add_mlp = g_.generation == 2 ? kernels_.hadamard_mlp : kernels_.kronecker_mlp;
  float* h = workspace.row.data();
  for (std::size_t row = tile.first; row < tile.end; ++row) {
    float* x = after_[row];
    kernels_.norm(projections_[row], w.post_norm, h, g_.d);
    kernels_.scale_add(x, 1, h, 1, g_.d);
    kernels_.norm(x, w.pre_hada, h, g_.d);
    add_mlp(w.mlp, h, x, workspace.mlp.data());
    kernels_.mix_lanes(lanes_[row], n, g_.d, mixing_[row] + 2 * n, mixing_[row] + n, before_[row],
                       x);
    if (pooling_ && layer + 1 == g_.layers) mean_of_lanes(row, cells_[row]);
  }
}

void ForwardPass::mean_of_lanes(std::size_t row, float* out) {
  float shares[Geometry::kMaxLanes];
  std::fill_n(shares, g_.lanes, 1 / static_cast<float>(g_.lanes));
  kernels_.blend_lanes(lanes_[row], g_.lanes, g_.d, shares, out);
}

// Adds cells_ to the heads' pools. Each pool takes its rows in order, so threads share out probes.
void ForwardPass::pool_cells(std::size_t cell) {
  constexpr TokenId kPad = 0;
  if (!pooling_) return;
  const std::size_t shares = block_.rows.size() > kLeastTileRows ? team_.size() : 1;
  team_.run(shares, [&](std::size_t share, std::size_t /*thread*/) {
    for (std::size_t row = 0; row < block_.rows.size(); ++row) {
      const auto [sequence, position] = block_.rows[row];
      if (sequence->tokens()[position] == kPad) continue;
      for (HeadPools& head : sequence->heads_)
        for (std::size_t probe = share; probe < head.probes(); probe += shares)
          head.add(cell, probe, cells_[row]);
    }
  });
}

}  // namespace needle
