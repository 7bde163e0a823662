#include "engram.h"

#include <algorithm>
#include <cmath>

#include "needle/model/engram_hash.h"

namespace needle::model {

Engram::Engram(const Model& model) : model_(model), g_(model.geometry()) {
  table_rows_.reserve(Tile::kMostRows * g_.engram_tables);
}

void Engram::prepare(const Tile& tile) {
  if (g_.sites.empty()) return;
  table_rows_.clear();
  for (const Row& row : tile.rows) {
    const std::span<const TokenId> so_far = row.sequence->tokens().first(row.position + 1);
    for (std::size_t table = 0; table < g_.engram_tables; ++table) {
      const std::size_t order = engram_order(g_, table);
      if (order > so_far.size() || row.sequence->is_hidden(so_far.size() - order)) {
        table_rows_.push_back(kAbsent);
        continue;
      }
      const std::size_t found = engram_row(g_, table, so_far.last(order));
      table_rows_.push_back(static_cast<std::uint32_t>(found));
      for (const EngramWeights& site : model_.weights().engrams) site.tables.prefetch(found);
    }
  }
}

std::size_t Engram::look_up_size() const {
  std::size_t most = 0;
  for (const EngramWeights& site : model_.weights().engrams)
    most = std::max(most, (g_.engram_tables - 1) * g_.engram_sub_dim + site.tables.padded_cols());
  return most;
}

void Engram::look_up(std::size_t site, std::size_t row, float* out) const {
  for (std::size_t table = 0; table < g_.engram_tables; ++table, out += g_.engram_sub_dim) {
    const std::uint32_t found = table_rows_[row * g_.engram_tables + table];
    if (found == kAbsent)
      std::fill_n(out, g_.engram_sub_dim, 0.0F);
    else
      model_.weights().engrams[site].tables.read(found, out);
  }
}

void Engram::apply_taps(std::size_t site, const Tile& tile, float* values,
                        std::size_t stride) const {
  tile.in_order([&] {
    for (std::size_t i = 0; i < tile.rows.size(); ++i)
      convolve(site, tile.rows[i], values + i * stride);
  });
}

void Engram::convolve(std::size_t site, const Row& row, float* value) const {
  if (row.sequence->is_hidden(row.position)) std::fill_n(value, g_.d, 0.0F);
  TapRings& history = row.sequence->engram_values_;
  std::copy_n(value, g_.d, history.row(site, row.position, 0));
  const float* inputs[Geometry::kMaxTaps];
  for (std::size_t j = 0; j < g_.engram_taps; ++j)
    inputs[j] = history.row(site, row.position, j * g_.engram_dilation);
  model_.kernels().convolve(model_.weights().engrams[site].taps, g_.d, inputs, g_.engram_taps,
                            value, g_.d);
}

void Engram::add(const float* key, const float* value, float* x) const {
  const kernels::KernelSet& kernels = model_.kernels();
  const float match = kernels.dot(x, key, g_.d) * kernels.unit_scale(x, g_.d) *
                      kernels.unit_scale(key, g_.d) / std::sqrt(static_cast<float>(g_.d));
  kernels.scale_add(x, 1, value, 1 / (1 + std::exp(-match)), g_.d);
}

}  // namespace needle::model
