#include "network.h"

#include <algorithm>
#include <cmath>

namespace needle::model {
namespace {

// Multiplies `input` by the first `rows` rows of each matrix, on as many of the tile's threads as
// are worth it. The matrices' results for input row t lie end to end from out[t * out_stride].
void parallel_multiply(const Tile& tile, std::initializer_list<const Matrix*> matrices,
                       std::size_t rows, const ProductInput& input, float* out,
                       std::size_t out_stride) {
  // Fewer multiplications than this take less time than handing them to another thread.
  constexpr std::size_t kLeastTaskWork = std::size_t{1} << 18;
  // The most rows that any kernel computes at once.
  constexpr std::size_t kRowMultiple = 32;

  const std::size_t total = matrices.size() * rows;
  const std::size_t threads = std::clamp<std::size_t>(
      total * input.cols() * input.rows() / kLeastTaskWork, 1, tile.threads());
  const std::size_t task_rows = kernels::round_up(kernels::divide_up(total, threads), kRowMultiple);
  const auto run_task = [=, &input](std::size_t task, std::size_t /*thread*/) {
    const std::size_t end = std::min(total, (task + 1) * task_rows);
    for (std::size_t first = task * task_rows, count = 0; first < end; first += count) {
      count = std::min(end - first, rows - first % rows);
      std::data(matrices)[first / rows]->multiply(input, first % rows, count, out + first,
                                                  out_stride);
    }
  };
  tile.parallel_for(kernels::divide_up(total, task_rows), run_task);
}

}  // namespace

static_assert(Tile::kMostRows <= kernels::QuantizedRows::kMostRows);

Network::Network(const Model& model, std::size_t threads)
    : g_(model.geometry()),
      weights_(model.weights()),
      kernels_(model.kernels()),
      attention_(model, threads, /*idle_work=*/[this] { lanes_.prepare_write(); }),
      engram_(model),
      lanes_(model),
      x_(Tile::kMostRows, g_.d),
      branch_(Tile::kMostRows, (g_.sites.empty() ? 1 : 2) * g_.d),
      row_(std::max(engram_.look_up_size(), weights_.embedding.source().padded_cols())),
      mlp_scratch_(5 * g_.hada_n),
      attention_input_(model.arithmetic(), Tile::kMostRows, g_.d, weights_.group),
      input_(model.arithmetic(), Tile::kMostRows, std::max(g_.heads * g_.v_dim, row_.size()),
             weights_.group) {}

void Network::run(const Tile& tile) {
  start(tile);
  embed();
  pool_cells(0);
  for (std::size_t layer = 0; layer < g_.layers; ++layer) {
    if (layer + 1 < g_.layers || is_last_layer_needed())
      run_layer(layer);
    else
      cache_keys_and_values(layer);
    pool_cells(layer + 1);
  }
  apply_final_norm();
}

void Network::run_layer(std::size_t layer) {
  lanes_.read(layer, x_);
  add_engram(layer);
  add_attention(layer);
  add_mlp(layer);
  lanes_.write(x_);
}

// The part of a layer that later tokens depend on.
void Network::cache_keys_and_values(std::size_t layer) {
  lanes_.read(layer, x_);
  add_engram(layer);
  attention_.cache_keys_and_values(layer, attention_input(layer));
}

// Every lane starts as embedding[token] sqrt(d).
void Network::embed() {
  float* x = row_.data();
  for (std::size_t i = 0; i < rows(); ++i) {
    const Row& row = tile_.rows[i];
    weights_.embedding.read(row.sequence->tokens()[row.position], x, kernels_);
    kernels_.scale_add(x, std::sqrt(static_cast<float>(g_.d)), x, 0, g_.d);
    lanes_.fill(i, x);
  }
}

// If the layer is an engram site: x += logistic(unit(x) . unit(key) / sqrt(d)) value
void Network::add_engram(std::size_t layer) {
  const auto found = std::ranges::find(g_.sites, layer);
  if (found == g_.sites.end()) return;
  const auto site = static_cast<std::size_t>(found - g_.sites.begin());
  const EngramWeights& w = weights_.engrams[site];

  input_.reshape(rows(), {&w.key_proj, &w.value_proj});
  for (std::size_t i = 0; i < rows(); ++i) {
    engram_.look_up(site, i, row_.data());
    input_.set_row(i, row_.data());
  }
  parallel_multiply(tile_, {&w.key_proj, &w.value_proj}, g_.d, input_, branch_[0],
                    branch_.stride());
  engram_.apply_taps(site, tile_, branch_[0] + g_.d, branch_.stride());
  for (std::size_t i = 0; i < rows(); ++i) engram_.add(branch_[i], branch_[i] + g_.d, x_[i]);
}

// x += logistic(attn_gate) norm(out_proj attention(norm(x, norm_in)), post_norm)
void Network::add_attention(std::size_t layer) {
  const LayerWeights& w = weights_.layers[layer];
  attention_.run(layer, attention_input(layer));

  input_.reshape(rows(), {&w.out_proj});
  for (std::size_t i = 0; i < rows(); ++i) input_.set_row(i, attention_.output(i));
  parallel_multiply(tile_, {&w.out_proj}, g_.d, input_, branch_[0], branch_.stride());
  for (std::size_t i = 0; i < rows(); ++i) {
    kernels_.norm(branch_[i], w.post_norm, row_.data(), g_.d);  // its gain includes the gate
    kernels_.scale_add(x_[i], 1, row_.data(), 1, g_.d);
  }
}

// norm(x, norm_in)
const ProductInput& Network::attention_input(std::size_t layer) {
  const LayerWeights& w = weights_.layers[layer];
  attention_input_.reshape(rows(), {&w.q_proj, &w.k_proj, &w.v_proj, &w.gate_proj});
  for (std::size_t i = 0; i < rows(); ++i) {
    kernels_.norm(x_[i], w.norm_in, row_.data(), g_.d);
    attention_input_.set_row(i, row_.data());
  }
  return attention_input_;
}

// x += mlp(norm(x, pre_hada))
void Network::add_mlp(std::size_t layer) {
  const LayerWeights& w = weights_.layers[layer];
  const auto mlp = g_.generation == 2 ? kernels_.hadamard_mlp : kernels_.kronecker_mlp;
  for (std::size_t i = 0; i < rows(); ++i) {
    kernels_.norm(x_[i], w.pre_hada, row_.data(), g_.d);
    mlp(w.mlp, row_.data(), x_[i], mlp_scratch_.data());
  }
}

// Gives the heads each token's next cell, the mean of its lanes. Pad tokens are left out.
void Network::pool_cells(std::size_t cell) {
  tile_.in_order([&] {
    for (std::size_t i = 0; i < rows(); ++i) {
      Sequence& sequence = *tile_.rows[i].sequence;
      if (sequence.heads_.empty() || sequence.tokens()[tile_.rows[i].position] == kPadToken)
        continue;
      lanes_.mean(i, row_.data());
      for (HeadPools& head : sequence.heads_) head.add(cell, row_.data());
    }
  });
}

// output = norm(mean of the lanes, final_norm)
void Network::apply_final_norm() {
  for (std::size_t i = 0; i < rows(); ++i) {
    if (tile_.rows[i].output == nullptr) continue;
    lanes_.mean(i, row_.data());
    kernels_.norm(row_.data(), weights_.final_norm, tile_.rows[i].output, g_.d);
  }
}

// logits = embedding . output
void Network::unembed(const Tile& tile, float* logits) {
  input_.reshape(tile.rows.size(), {&weights_.embedding});
  for (std::size_t i = 0; i < tile.rows.size(); ++i) input_.set_row(i, tile.rows[i].output);
  parallel_multiply(tile, {&weights_.embedding}, g_.logit_count(), input_, logits,
                    g_.logit_count());
}

void Network::start(const Tile& tile) {
  tile_ = tile;
  lanes_.resize(rows());
  attention_.prepare(tile);
  engram_.prepare(tile);
}

// The last layer's result feeds only logits and heads, and most of a prompt needs neither.
bool Network::is_last_layer_needed() const {
  return std::ranges::any_of(tile_.rows, [](const Row& row) {
    return row.output != nullptr || !row.sequence->heads_.empty();
  });
}

}  // namespace needle::model
