// The packed products of NEON, which keep a row in each lane even for one token.
//
// Beyond what product-inl.h lists, the set defines:
//   Inputs, load_inputs(p)        16 int8 inputs
//   dot16<Narrow>(sum, w, x)      sum + each lane's 16 levels times those inputs
//   kSumChains                    how many dot16 must overlap to hide its latency
#pragma once

#include "sets/product-inl.h"

namespace needle::kernels {
namespace {

template <size_t Bits, bool Narrow, size_t Block>
[[gnu::noinline]] void multiply_vector(const Product& given, size_t first, size_t count,
                                       float* out) {
  const Product p = given;
  const Unpacker<Bits> unpacker(p.matrix);
  Prefetcher prefetcher(p.matrix, first);
  p.fetch_input();
  prefetcher.catch_up(count * p.matrix.row_bytes);
  for (size_t done = 0; done < count; done += kWidth) {
    const size_t row = p.tile_start(first + done, kWidth);
    const std::uint8_t* codes = p.matrix.codes + row * p.matrix.row_bytes;
    RowScales<> scales(p.matrix, row);
    F32 total{};
    for (size_t block = 0; block < p.input.blocks; ++block) {
      const std::int8_t* x = p.input.values + block * Block;
      I32 sums[kSumChains] = {p.empty_sum(block)};
      for (size_t i = 0; i < Block;
           i += Unpacker<Bits>::kWeights, codes += PackedMatrix::kChunkBytes) {
        prefetcher.pass_chunk();
        unpacker.unpack(unpacker.read(codes), [&](size_t run, const Levels16& levels) {
          sums[run % kSumChains] =
              dot16<Narrow>(sums[run % kSumChains], levels, load_inputs(x + i + 16 * run));
        });
      }
      prefetcher.pass_norms();
      for (size_t chain = 1; chain < kSumChains; ++chain) sums[0] += sums[chain];
      scales.move_to(block >> p.group_shift);
      total = p.add_block(total, sums[0], scales.of_vector(0), block);
    }
    store_lanes(out + done, total, first + done - row, lesser(kWidth, count - done));
  }
}

template <size_t Bits, bool Narrow, size_t Block>
bool multiply_from_codes(const Product& p, size_t first, size_t count, float* out) {
  if (p.input.count == 1) multiply_vector<Bits, Narrow, Block>(p, first, count, out);
  return p.input.count == 1;
}

template <bool Narrow, size_t Tokens, size_t Block, size_t Vectors>
[[gnu::always_inline]] inline void sum_panel(const Product& p, const Panel<Block, Vectors>& panel,
                                             size_t index, I32 (&sums)[Tokens][Vectors]) {
  const std::int8_t* x = p.input.values + index * Block;
  for (size_t t = 0; t < Tokens; ++t)
    for (size_t v = 0; v < Vectors; ++v) sums[t][v] = p.empty_sum(index + t);
#pragma GCC unroll 1
  for (size_t run = 0; run < Block / 16; ++run) {
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t) {
      const Inputs inputs = load_inputs(x + t * Block + 16 * run);
      const auto* four = &panel.levels[4 * run];
      for (size_t v = 0; v < Vectors; ++v)
        sums[t][v] =
            dot16<Narrow>(sums[t][v], {four[0][v], four[1][v], four[2][v], four[3][v]}, inputs);
    }
  }
}

}  // namespace
}  // namespace needle::kernels
