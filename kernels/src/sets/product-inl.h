// Packed weights times rounded inputs. A block's sum is an exact integer, and a token gets the same
// floating-point operations in the same order, whether it is alone or in a batch.
//
// A Method is DotProduct or LookupProduct. It sums a block, and says how many tokens and tiles it
// can take at once.
#pragma once

#include "sets/dot-inl.h"
#include "sets/hadamard-inl.h"

namespace needle::kernels {
namespace {

// Rotates each group of x into `out`, leaving it sqrt(group) times too large.
inline void rotate_groups(const float* x, const QuantizedRows& rows, float* out) {
  constexpr size_t kUsual = QuantizedRows::kMostBlock;
  const size_t cols = rows.cols;
  const size_t group = rows.group;
  const size_t padded = group < rows.block ? rows.block : group;
  for (size_t first = 0; first < cols; first += group, out += padded) {
    const size_t present = lesser(group, cols - first);
    if (present == kUsual && group == kUsual) {
      hadamard_passes(x + first, out, kUsual);
    } else {
      for (size_t i = 0; i < padded; ++i) out[i] = i < present ? x[first + i] : 0;
      unscaled_hadamard(out, out, group);
    }
  }
}

// The operands of `multiply`.
struct Product {
  const PackedMatrix& matrix;
  const QuantizedRows& input;
  size_t first_row;
  size_t end_row;
  float* out;
  size_t out_stride;

  // Writes those of the vector's rows, from `row`, that are wanted.
  void put(size_t token, size_t row, F32 vector) const {
    float* const results = out + token * out_stride;
    if (row >= first_row && row + kWidth <= end_row) return store(results + (row - first_row), vector);
    float lanes[kWidth];
    store(lanes, vector);
    for (size_t i = row < first_row ? first_row : row; i < lesser(row + kWidth, end_row); ++i)
      results[i - first_row] = lanes[i - row];
  }
};

// Tokens tokens from `token`, times the tiles from `tile` on, Tiles at a time and then singly.
template <typename Method, size_t Tokens, size_t Tiles>
[[gnu::noinline]] void multiply_tiles(const Product& p, size_t token, size_t tile) {
  constexpr size_t kRows = Method::kTileVectors * kWidth;
  constexpr size_t kVectors = Tiles * Method::kTileVectors;
  const Method method(p.matrix, p.input);
  const size_t tile_bytes = p.matrix.tile_bytes;
  const size_t tokens = p.input.count;
  const size_t end_index = p.input.blocks * tokens;
  for (; (tile + Tiles - 1) * kRows < p.end_row; tile += Tiles) {
    const std::uint8_t* norms = p.matrix.tiles + tile * tile_bytes;
    const std::uint8_t* codes = norms + p.matrix.norm_bytes;
    F32 totals[Tokens][kVectors] = {};
    for (size_t index = token; index < end_index; index += tokens) {
      I32 sums[Tokens][kVectors];
      method.sum_block(codes, tile_bytes, index, sums);
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) {
        const std::uint8_t* some = norms + v / Method::kTileVectors * tile_bytes;
        if (v % Method::kTileVectors == 0) fetch_weights_after(some);
        const F32 norm = load_halves(reinterpret_cast<const std::uint16_t*>(some) +
                                     v % Method::kTileVectors * kWidth);
#pragma GCC unroll 16
        for (size_t t = 0; t < Tokens; ++t)
          totals[t][v] = fused(to_floats(sums[t][v]) * norm, splat(method.scale(index + t)), totals[t][v]);
      }
      codes += method.block_bytes();
      norms += kRows * sizeof(std::uint16_t);
    }
    const Product results = p;  // a copy, which no store can change
    const float step = p.matrix.step;
#pragma GCC unroll 1
    for (size_t t = 0; t < Tokens; ++t)
      for (size_t v = 0; v < kVectors; ++v)
        results.put(token + t, tile * kRows + v * kWidth, totals[t][v] * step);
  }
  if constexpr (Tiles > 1)
    if (tile * kRows < p.end_row) multiply_tiles<Method, Tokens, 1>(p, token, tile);
}

// The tokens from `token` on, Tokens at a time and then fewer.
template <typename Method, size_t Tokens = Method::kMostTokens>
inline void multiply_tokens(const Product& p, size_t token = 0) {
  for (; token + Tokens <= p.input.count; token += Tokens)
    multiply_tiles<Method, Tokens, Method::tiles_for(Tokens)>(
        p, token, p.first_row / (Method::kTileVectors * kWidth));
  if constexpr (Tokens > 1) multiply_tokens<Method, Tokens / 2>(p, token);
}

// TwoBits is the set's Method for 2-bit codes.
template <typename TwoBits>
inline void multiply(const PackedMatrix& matrix, size_t first, size_t count,
                     const QuantizedRows& input, float* out, size_t out_stride) {
  const Product p{matrix, input, first, first + count, out, out_stride};
  if (matrix.coding == Coding::four_bits) return multiply_tokens<DotProduct<4>>(p);
  multiply_tokens<TwoBits>(p);
}

template <typename TwoBits>
inline void quantize(const float* x, const QuantizedRows& rows, size_t row, float* scratch) {
  constexpr size_t kShort = QuantizedRows::kLeastBlock;
  constexpr size_t kLong = QuantizedRows::kMostBlock;
  rotate_groups(x, rows, scratch);
  const float scale = inverse_root(rows.group);
  if (rows.values != nullptr)
    (rows.block == kShort ? round_values<kShort> : round_values<kLong>)(scratch, scale, rows, row);
  if constexpr (TwoBits::kLooksUp)
    if (rows.tables != nullptr) TwoBits::tabulate(scratch, scale, rows, row);
}

}  // namespace
}  // namespace needle::kernels
