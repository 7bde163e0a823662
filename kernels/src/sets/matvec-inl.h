// Packed weights times one token, with a row in each lane.
//
// Beyond what product-inl.h lists, the set defines:
//   kSumChains   how many dot16 must overlap to hide its latency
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
    RowScales scales;
    scales.start(p.matrix, row);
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
      total = p.add_block(total, sums[0], scales.of_group(block >> p.group_shift), block);
    }
    store_lanes(out + done, total, first + done - row, lesser(kWidth, count - done));
  }
}

}  // namespace
}  // namespace needle::kernels
