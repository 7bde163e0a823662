#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "needle/model/model.h"
#include "needle/model/tile.h"
#include "needle/model/weights.h"

namespace needle::model {

// The n-gram memory, around its two projections.
class Engram {
 public:
  explicit Engram(const Model& model);

  // Hashes each row's n-grams, which are the same at every site.
  void prepare(const Tile& tile);

  // The values that look_up() may write. The first tables * sub_dim are the row's.
  std::size_t room() const;
  void look_up(std::size_t site, std::size_t row, float* out) const;

  // Replaces a projected value by its sum over the taps. A sequence's rows come in order.
  void apply_taps(std::size_t site, const Row& row, float* value) const;

  // x += logistic(unit(x) . unit(key) / sqrt(d)) value
  void add(const float* key, const float* value, float* x) const;

 private:
  static constexpr std::uint32_t kAbsent = UINT32_MAX;  // the n-gram would start before position 0

  const Model& model_;
  const Geometry& g_;
  std::vector<std::uint32_t> table_rows_;  // [rows, tables]
};

}  // namespace needle::model
