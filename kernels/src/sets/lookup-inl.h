// A block of a 2-bit product, by looking sums up instead of multiplying. One byte shuffle finds
// both of the signed sums of four inputs, for a whole vector of rows.
//
// Beyond what bytes-inl.h lists, the set defines:
//   SignSums                      16 bits for each row, which may wrap around on the way:
//     start(excess, ab)           with `excess` taken off each of the two signed sums
//     add(found, ab), total(ab)   `ab` has a and b in the bytes of each 16 bits
//   add_halves(v)                 the sum of the two int16 in each lane
//   kLookupTokens                 the tokens whose sums fit in registers
//   kLookupUnroll                 how many steps of eight inputs may be unrolled without spilling
#pragma once

#include "sets/sign_tables-inl.h"

namespace needle::kernels {
namespace {

// A Method of product-inl.h, whose operands are indices into the tables.
class LookupProduct {
 public:
  static constexpr Coding kCoding = Coding::signs;
  static constexpr auto tabulate = kernels::tabulate;
  static constexpr size_t kTileVectors = 2 * kSignVectors;
  static constexpr size_t kFields = 2;
  static constexpr size_t kMostOperands = kBlockTables * kSignVectors;
  static constexpr size_t kTokens = kLookupTokens;
  static constexpr size_t kTiles = 1;

  LookupProduct(const PackedMatrix& matrix, const QuantizedRows& input)
      : ab_(reinterpret_cast<I32>(U16{} + load<std::uint16_t>(matrix.levels))),
        empty_(SignSums::start(128 * kHalfTables, ab_)),  // takes off each entry's 128
        tables_(input.tables),
        scales_(input.table_scales) {}

  static constexpr size_t code_vectors() { return kMostOperands / kFields; }
  float scale(size_t index) const { return scales_[index]; }
  static I32 unpack(I32 codes, size_t field) { return nibbles(codes, field != 0); }

  template <typename Reader, size_t Tokens>
  [[gnu::always_inline]] void sum_block(Reader& read, size_t index,
                                        I32 (&sums)[Tokens][kTileVectors]) const {
    I32 halves[2][Tokens][kSignVectors];
#pragma GCC unroll 1
    for (size_t half = 0; half < 2; ++half)
      sum_half(read, tables_ + index * kBlockTables + half * kHalfTables, halves[half]);
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t) {
      for (size_t v = 0; v < kSignVectors; ++v)
        interleave<std::int16_t>(halves[0][t][v], halves[1][t][v], sums[t][v],
                                 sums[t][kSignVectors + v]);
      for (I32& sum : sums[t]) sum = add_halves(sum);
    }
  }

 private:
  static constexpr size_t kHalfSteps = kHalfTables / kFields;

  template <typename Reader, size_t Tokens>
  [[gnu::always_inline]] void sum_half(Reader& read, const SignTable* tables,
                                       I32 (&totals)[Tokens][kSignVectors]) const {
    SignSums sums[Tokens][kSignVectors];
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t)
      for (SignSums& sum : sums[t]) sum = empty_;
#pragma GCC unroll 1
    for (size_t done = 0; done < kHalfSteps; done += kLookupUnroll) {
#pragma GCC unroll 16
      for (size_t i = 0; i < kLookupUnroll * kFields; ++i) {
        const size_t step = i / kFields;
        if (i * kSignVectors * sizeof(I32) / kFields % 64 == 0)
          read.fetch_after(step * kSignVectors);
        I32 indices[kSignVectors];
        for (size_t v = 0; v < kSignVectors; ++v)
          indices[v] = read(0, step * kSignVectors + v, i % kFields);
#pragma GCC unroll 16
        for (size_t t = 0; t < Tokens; ++t) {
          const I32 table = repeat16(tables[t * kBlockTables + i].sums);
          for (size_t v = 0; v < kSignVectors; ++v) sums[t][v].add(lookup(table, indices[v]), ab_);
        }
      }
      read.skip(kLookupUnroll * kSignVectors);
      tables += kLookupUnroll * kFields;
    }
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t)
      for (size_t v = 0; v < kSignVectors; ++v) totals[t][v] = sums[t][v].total(ab_);
  }

  I32 ab_;
  SignSums empty_;
  const SignTable* tables_;
  const float* scales_;
};

}  // namespace
}  // namespace needle::kernels
