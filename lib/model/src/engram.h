#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "needle/model/model.h"
#include "tile.h"
#include "weights.h"

namespace needle::model {

// The engram: tables of learned vectors, looked up by hashing the last few tokens. Network projects
// what is found to a key and a value.
class Engram {
 public:
  explicit Engram(const Model& model);

  // Hashes each row's n-grams, which are the same at every site.
  void prepare(const Tile& tile);

  // look_up() writes a row's entry from each table, end to end. With padding that takes
  // look_up_size() floats.
  std::size_t look_up_size() const;
  void look_up(std::size_t site, std::size_t row, float* out) const;

  // Replaces each row's value, at values[row * stride], by its convolution with earlier ones.
  void apply_taps(std::size_t site, const Tile& tile, float* values, std::size_t stride) const;

  // x += logistic(unit(x) . unit(key) / sqrt(d)) value
  void add(const float* key, const float* value, float* x) const;

 private:
  static constexpr std::uint32_t kAbsent = UINT32_MAX;  // the n-gram would start before position 0

  void convolve(std::size_t site, const Row& row, float* value) const;

  const Model& model_;
  const Geometry& g_;
  std::vector<std::uint32_t> table_rows_;  // [rows, tables]
};

}  // namespace needle::model
