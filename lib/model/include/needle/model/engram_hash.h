#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "needle/formats/geometry.h"
#include "needle/formats/text/vocabulary.h"

namespace needle::model {

// The length of the n-grams that an engram table is for.
inline std::size_t engram_order(const Geometry& g, std::size_t table) {
  return g.orders[table / (g.engram_tables / g.orders.size())];
}

// The row, counted across all of a site's tables, that `table` has for an n-gram of its length.
inline std::size_t engram_row(const Geometry& g, std::size_t table,
                              std::span<const TokenId> ngram) {
  const std::size_t heads = g.engram_tables / g.orders.size();
  const std::size_t seed =
      table / heads * (g.seed_heads != 0 ? g.seed_heads : heads) + table % heads + 1;
  auto state = static_cast<std::uint32_t>(0x9E3779B9 * seed);
  for (std::size_t i = ngram.size(); i-- > 0;) state = (state ^ ngram[i]) * 0x01000193;
  return table * g.engram_slots + (state ^ state >> 15) % g.engram_slots;
}

}  // namespace needle::model
