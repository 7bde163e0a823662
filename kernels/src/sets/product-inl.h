// Packed weights times int8 inputs. A token gets the same floating-point operations in the same
// order, whether it is alone or in a batch.
//
// Beyond what unpack-inl.h lists, the set defines:
//   kPanelVectors, kPanelTokens   the rows and tokens whose sums fit in registers
//   kHasNarrowSums                whether it has a quicker way to add up products of narrow levels
// It takes multiply_from_codes and sum_panel from across_rows-inl.h or along_rows-inl.h.
#pragma once

#include "sets/unpack-inl.h"

namespace needle::kernels {
namespace {

// The operands of `multiply`, copied so that the compiler knows that no store changes them.
struct Product {
  PackedMatrix matrix;
  QuantizedRows input;
  size_t group_shift;  // from a block's number to its group's
  size_t out_stride;
  Lookahead* lookahead;

  // Near the matrix's end, earlier rows are computed too, so that whole vectors can be read.
  size_t tile_start(size_t row, size_t tile_rows) const {
    return lesser(row, matrix.rows - tile_rows);
  }

  // `index` is a block's place in the input. A block that held NaN has an arbitrary sum, so the
  // multiplication is in 64 bits, where it cannot overflow.
  I32 empty_sum(size_t index) const {
    return I32{} + static_cast<std::int32_t>(std::int64_t{input.sums[index]} * -matrix.offset);
  }
  F32 add_block(F32 total, I32 sum, F32 row_scales, size_t index) const {
    return fused(to_floats(sum) * row_scales, splat(input.scales[index]), total);
  }

  // Prefetches a single token's input, which is slow to read if another core has just written it.
  void fetch_input() const {
    for (size_t i = 0; i < input.blocks * input.block; i += 64)
      __builtin_prefetch(input.values + i);
    __builtin_prefetch(input.scales);
  }
};

// Writes `count` of a vector's lanes, from `first`.
inline void store_lanes(float* out, F32 vector, size_t first, size_t count) {
  if (count == kWidth) return store(out, vector);
  float lanes[2 * kWidth];
  store(lanes, vector);
  store_part(out, first == 0 ? vector : load_part(lanes + first, count), count);
}

// Rows [first, first + count) times every token, straight from the codes. Returns false if the
// tokens are so many that panels are quicker.
template <size_t Bits, bool Narrow, size_t Block>
bool multiply_from_codes(const Product& p, size_t first, size_t count, float* out);

// One block of Vectors * kWidth rows, unpacked once for many tokens.
template <size_t Block, size_t Vectors>
struct Panel {
  I32 levels[Block / 4][Vectors];  // each four in a column are a Levels16
  F32 scales[Vectors];
};

// The integer sums of the panel's rows with Tokens tokens, whose first is at `index` in the input.
template <bool Narrow, size_t Tokens, size_t Block, size_t Vectors>
[[gnu::always_inline]] inline void sum_panel(const Product& p, const Panel<Block, Vectors>& panel,
                                             size_t index, I32 (&sums)[Tokens][Vectors]);

// Adds the panel's block to the totals of `tokens` tokens, Tokens at a time and then fewer.
template <bool Narrow, size_t Tokens, size_t Block, size_t Vectors>
[[gnu::noinline]] void apply_panel(const Product& p, const Panel<Block, Vectors>& panel,
                                   size_t index, size_t tokens, F32 (*__restrict totals)[Vectors]) {
  for (; tokens >= Tokens; tokens -= Tokens, index += Tokens, totals += Tokens) {
    I32 sums[Tokens][Vectors];
    sum_panel<Narrow>(p, panel, index, sums);
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t)
      for (size_t v = 0; v < Vectors; ++v)
        totals[t][v] = p.add_block(totals[t][v], sums[t][v], panel.scales[v], index + t);
  }
  if constexpr (Tokens > 1)
    if (tokens > 0) apply_panel<Narrow, Tokens / 2>(p, panel, index, tokens, totals);
}

// Rows [first, first + count) times every token, in tiles of Vectors * kWidth rows. Only with one
// vector may the last tile be short.
template <size_t Bits, bool Narrow, size_t Block, size_t Vectors>
[[gnu::noinline]] void multiply_panels(const Product& given, size_t first, size_t count,
                                       float* out) {
  const Product p = given;
  const Unpacker<Bits> unpacker(p.matrix);
  Prefetcher prefetcher(p.matrix, first);
  Panel<Block, Vectors> panel;
  F32 totals[QuantizedRows::kMostRows][Vectors];
  for (size_t done = 0; done < count; done += Vectors * kWidth) {
    const size_t row = p.tile_start(first + done, Vectors * kWidth);
    const std::uint8_t* codes = p.matrix.codes + row * p.matrix.row_bytes;
    RowScales<Vectors> scales(p.matrix, row);
    __builtin_memset(totals, 0, p.input.count * sizeof *totals);

    for (size_t block = 0; block < p.input.blocks; ++block, codes += Block * Bits / 8) {
      scales.move_to(block >> p.group_shift);
      for (size_t v = 0; v < Vectors; ++v) {
        for (size_t i = 0; i < Block; i += Unpacker<Bits>::kWeights) {
          prefetcher.pass_chunk();
          unpacker.unpack(unpacker.read(codes + v * kWidth * p.matrix.row_bytes + i * Bits / 8),
                          [&](size_t run, const Levels16& levels) {
                            for (size_t k = 0; k < 4; ++k)
                              panel.levels[i / 4 + 4 * run + k][v] = levels[k];
                          });
        }
        prefetcher.pass_norms();
        panel.scales[v] = scales.of_vector(v);
      }
      apply_panel<Narrow, kPanelTokens>(given, panel, block * p.input.count, p.input.count, totals);
    }
    for (size_t t = 0; t < p.input.count; ++t)
      for (size_t v = 0; v < Vectors; ++v)
        store_lanes(out + t * p.out_stride + done + v * kWidth, totals[t][v], first + done - row,
                    lesser(kWidth, count - done));
  }
}

template <size_t Bits, bool Narrow, size_t Block>
void multiply_as(const Product& p, size_t first, size_t count, float* out) {
  if (multiply_from_codes<Bits, Narrow, Block>(p, first, count, out)) return;
  const size_t whole = count - count % (kPanelVectors * kWidth);
  if (whole > 0) multiply_panels<Bits, Narrow, Block, kPanelVectors>(p, first, whole, out);
  if (whole < count)
    multiply_panels<Bits, Narrow, Block, 1>(p, first + whole, count - whole, out + whole);
}

inline void multiply(const PackedMatrix& matrix, size_t first, size_t count,
                     const QuantizedRows& input, float* out, size_t out_stride,
                     Lookahead& lookahead) {
  constexpr size_t kShort = QuantizedRows::kLeastBlock;
  constexpr size_t kLong = QuantizedRows::kMostBlock;
  const size_t group_shift = input.group > kLong ? __builtin_ctzl(input.group / kLong) : 0;
  const Product p{matrix, input, group_shift, out_stride, &lookahead};
  if (input.block == kShort) return multiply_as<4, false, kShort>(p, first, count, out);
  if (matrix.bits == 4) return multiply_as<4, false, kLong>(p, first, count, out);
  if constexpr (kHasNarrowSums)
    if (matrix.narrow && input.for_narrow_levels)
      return multiply_as<2, true, kLong>(p, first, count, out);
  multiply_as<2, false, kLong>(p, first, count, out);
}

}  // namespace
}  // namespace needle::kernels
