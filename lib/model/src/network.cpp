#include "needle/model/network.h"

#include <algorithm>
#include <cmath>

namespace needle::model {
namespace {

// Fewer multiplications than this take less time than handing them to another thread.
constexpr std::size_t kLeastSharedWork = std::size_t{1} << 18;

// Products are split at multiples of the widest kernel's rows.
constexpr std::size_t kSplitRows = 32;

static_assert(Tile::kMostRows <= kernels::QuantizedRows::kMostRows);

}  // namespace

Network::Network(const Model& model, std::size_t threads)
    : g_(model.geometry()),
      weights_(model.weights()),
      kernels_(model.kernels()),
      at_(g_),
      attention_(model, threads),
      engram_(model),
      lanes_(Tile::kMostRows, g_.lanes * g_.d),
      mixing_(Tile::kMostRows, g_.lanes * (1 + g_.lanes)),
      before_(Tile::kMostRows, g_.d),
      after_(Tile::kMostRows, g_.d),
      projections_(Tile::kMostRows, at_.end),
      results_(Tile::kMostRows, (g_.sites.empty() ? 1 : 2) * g_.d),
      row_(std::max(engram_.room(), weights_.embedding.room())),
      mlp_scratch_(5 * g_.hada_n),
      lanes_input_(model.arithmetic(), Tile::kMostRows, g_.lanes * g_.d, weights_.group),
      attention_input_(model.arithmetic(), Tile::kMostRows, g_.d, weights_.group),
      input_(model.arithmetic(), Tile::kMostRows, std::max(g_.heads * g_.v_dim, row_.size()),
             weights_.group) {}

void Network::run(const Tile& tile) {
  tile_ = tile;
  attention_.prepare(tile);
  engram_.prepare(tile);
  // Otherwise all that is needed of the last layer is its keys and values.
  const bool needs_last_state = std::ranges::any_of(tile.rows, [](const Row& row) {
    return row.output != nullptr || !row.sequence->heads_.empty();
  });

  embed();
  pool_cells(0);
  for (std::size_t layer = 0; layer < g_.layers; ++layer) {
    const bool needs_state = layer + 1 < g_.layers || needs_last_state;
    read_lanes(layer);
    if (const auto site = std::ranges::find(g_.sites, layer); site != g_.sites.end())
      add_engram(static_cast<std::size_t>(site - g_.sites.begin()));
    attend_and_plan_mixing(layer, needs_state);
    if (needs_state) {
      add_attention(weights_.layers[layer]);
      add_mlp_and_write_lanes(weights_.layers[layer]);
    }
    pool_cells(layer + 1);
  }
  write_outputs();
}

void Network::unembed(const Tile& tile, float* logits) {
  tile_ = tile;
  input_.reshape(tile.rows.size(), g_.d);
  for (std::size_t i = 0; i < tile.rows.size(); ++i) input_.set_row(i, tile.rows[i].output);
  multiply({&weights_.unembedding}, g_.logit_count(), logits, g_.logit_count());
}

void Network::embed() {
  float* x = row_.data();
  for (std::size_t i = 0; i < tile_.rows.size(); ++i) {
    const Row& row = tile_.rows[i];
    weights_.embedding.read(row.sequence->tokens()[row.position], x);
    kernels_.scale_add(x, std::sqrt(static_cast<float>(g_.d)), x, 0, g_.d);
    for (std::size_t lane = 0; lane < g_.lanes; ++lane)
      std::copy_n(x, g_.d, lanes_[i] + lane * g_.d);
  }
}

void Network::pool_cells(std::size_t cell) {
  tile_.in_turn([&] {
    for (std::size_t i = 0; i < tile_.rows.size(); ++i) {
      Sequence& sequence = *tile_.rows[i].sequence;
      if (sequence.heads_.empty() || sequence.tokens()[tile_.rows[i].position] == kPadToken)
        continue;
      mean_of_lanes(i, row_.data());
      for (HeadPools& head : sequence.heads_) head.add(cell, row_.data());
    }
  });
}

// Blends the lanes into the layer's input.
void Network::read_lanes(std::size_t layer) {
  const LayerWeights& w = weights_.layers[layer];
  const std::size_t n = g_.lanes;
  const std::size_t rows = tile_.rows.size();
  // The products are linear, so they take the lanes as they are and their results are scaled.
  lanes_input_.reshape(rows, n * g_.d);
  for (std::size_t i = 0; i < rows; ++i) {
    unit_scales_[i] = kernels_.unit_scale(lanes_[i], n * g_.d);
    lanes_input_.set_row(i, lanes_[i]);
  }
  weights_.phi_pre.multiply(lanes_input_, layer * n, n, mixing_[0], mixing_.stride());
  for (std::size_t i = 0; i < rows; ++i)
    kernels_.lane_gates(mixing_[i], n, unit_scales_[i], w.mixing_scale, w.mixing_bias, n, 1);
  for (std::size_t i = 0; i < rows; ++i) {
    kernels_.blend_lanes(lanes_[i], n, g_.d, mixing_[i], before_[i]);
    std::copy_n(before_[i], g_.d, after_[i]);
  }
}

// Finds how the layer will write to the lanes, from what read_lanes() saw.
void Network::plan_mixing(std::size_t layer) {
  const LayerWeights& w = weights_.layers[layer];
  const std::size_t n = g_.lanes;
  weights_.phi_post.multiply(lanes_input_, layer * n, n, mixing_[0], mixing_.stride());
  weights_.phi_res.multiply(lanes_input_, layer * n * n, n * n, mixing_[0] + n, mixing_.stride());
  for (std::size_t i = 0; i < tile_.rows.size(); ++i)
    kernels_.lane_gates(mixing_[i], n + n * n, unit_scales_[i], w.mixing_scale + n,
                        w.mixing_bias + n, n, 2);
  kernels_.sinkhorn(mixing_[0] + n, mixing_.stride(), tile_.rows.size(), n);
}

void Network::add_engram(std::size_t site) {
  const EngramWeights& w = weights_.engrams[site];
  const std::size_t rows = tile_.rows.size();
  input_.reshape(rows, g_.engram_tables * g_.engram_sub_dim);
  for (std::size_t i = 0; i < rows; ++i) {
    engram_.look_up(site, i, row_.data());
    input_.set_row(i, row_.data());
  }
  multiply({&w.key_proj, &w.value_proj}, g_.d, results_[0], results_.stride());
  tile_.in_turn([&] {
    for (std::size_t i = 0; i < rows; ++i)
      engram_.apply_taps(site, tile_.rows[i], results_[i] + g_.d);
  });
  for (std::size_t i = 0; i < rows; ++i) engram_.add(results_[i], results_[i] + g_.d, after_[i]);
}

void Network::attend_and_plan_mixing(std::size_t layer, bool needs_result) {
  attention_input_.reshape(tile_.rows.size(), g_.d);
  for (std::size_t i = 0; i < tile_.rows.size(); ++i) {
    kernels_.norm(after_[i], weights_.layers[layer].norm_in, row_.data(), g_.d);
    attention_input_.set_row(i, row_.data());
  }
  const Attention::Job job{layer, attention_input_, projections_, needs_result};
  if (!attention_.splits_by_head()) {
    attention_.run(job);
    if (needs_result) plan_mixing(layer);
    return;
  }
  // The first part starts before the others hear of theirs, so it has the time to spare.
  tile_.share(tile_.threads(), [this, job](std::size_t part, std::size_t thread) {
    attention_.run_part(job, part, thread);
    if (part == 0 && job.needs_result) plan_mixing(job.layer);
  });
}

void Network::add_attention(const LayerWeights& w) {
  input_.reshape(tile_.rows.size(), at_.end - at_.gate);
  for (std::size_t i = 0; i < tile_.rows.size(); ++i) input_.set_row(i, projections_[i] + at_.gate);
  multiply({&w.out_proj}, g_.d, results_[0], results_.stride());
  for (std::size_t i = 0; i < tile_.rows.size(); ++i) {
    kernels_.norm(results_[i], w.post_norm, row_.data(), g_.d);
    kernels_.scale_add(after_[i], 1, row_.data(), 1, g_.d);
  }
}

void Network::add_mlp_and_write_lanes(const LayerWeights& w) {
  const std::size_t n = g_.lanes;
  const auto add_mlp = g_.generation == 2 ? kernels_.hadamard_mlp : kernels_.kronecker_mlp;
  for (std::size_t i = 0; i < tile_.rows.size(); ++i) {
    kernels_.norm(after_[i], w.pre_hada, row_.data(), g_.d);
    add_mlp(w.mlp, row_.data(), after_[i], mlp_scratch_.data());
    kernels_.mix_lanes(lanes_[i], n, g_.d, mixing_[i] + n, mixing_[i], before_[i], after_[i]);
  }
}

void Network::write_outputs() {
  for (std::size_t i = 0; i < tile_.rows.size(); ++i) {
    if (tile_.rows[i].output == nullptr) continue;
    mean_of_lanes(i, row_.data());
    kernels_.norm(row_.data(), weights_.final_norm, tile_.rows[i].output, g_.d);
  }
}

void Network::mean_of_lanes(std::size_t row, float* out) {
  float shares[Geometry::kMaxLanes];
  std::fill_n(shares, g_.lanes, 1 / static_cast<float>(g_.lanes));
  kernels_.blend_lanes(lanes_[row], g_.lanes, g_.d, shares, out);
}

// input_ times the first `rows` rows of each matrix, end to end in the rows from `out`.
void Network::multiply(std::initializer_list<const Matrix*> matrices, std::size_t rows, float* out,
                       std::size_t out_stride) const {
  const std::size_t total = matrices.size() * rows;
  const std::size_t shares = std::clamp<std::size_t>(
      total * input_.cols() * input_.rows() / kLeastSharedWork, 1, tile_.threads());
  const std::size_t share = kernels::round_up(kernels::divide_up(total, shares), kSplitRows);
  tile_.share(kernels::divide_up(total, share),
              [=, this](std::size_t index, std::size_t /*thread*/) {
                const std::size_t end = std::min(total, (index + 1) * share);
                for (std::size_t first = index * share, count = 0; first < end; first += count) {
                  count = std::min(end - first, rows - first % rows);
                  std::data(matrices)[first / rows]->multiply(input_, first % rows, count,
                                                              out + first, out_stride);
                }
              });
}

}  // namespace needle::model
