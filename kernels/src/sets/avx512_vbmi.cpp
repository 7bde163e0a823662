// AVX-512 with VNNI and VBMI: Intel's Ice Lake, AMD's Zen 4, and later.
#include "sets/avx512-inl.h"
// After the set's own definitions.
#include "sets/sign_tables-inl.h"

namespace needle::kernels {
namespace {

// A Method of product-inl.h, whose operands are indices into four sign tables at once. vpermb looks
// them up, and vpdpbusd weights what it finds by a and b and adds that up in 32 bits.
class WideLookupProduct {
 public:
  static constexpr Coding kCoding = Coding::wide_signs;
  static constexpr auto tabulate = kernels::tabulate;
  static constexpr size_t kTileVectors = 1;
  static constexpr size_t kFields = 2;
  static constexpr size_t kMostOperands = kBlockTables / 2;
  static constexpr size_t kTokens = kDotTokens;  // it has the same sums as the dot product
  static constexpr size_t kTiles = kDotTiles;

  WideLookupProduct(const PackedMatrix& matrix, const QuantizedRows& input)
      : ab_(I32{} + load<std::uint16_t>(matrix.levels) * 0x00010001),
        start_(I32{} - 128 * int{kBlockTables} * (matrix.levels[0] + matrix.levels[1])),
        tables_(input.tables),
        scales_(input.table_scales) {}

  static constexpr size_t code_vectors() { return kMostOperands / kFields; }
  float scale(size_t index) const { return scales_[index]; }

  // Above each nibble goes the number of its table: `field` in a lane's first two bytes, and two
  // more in the others.
  static I32 unpack(I32 codes, size_t field) {
    return nibbles(codes, field != 0) | (field == 0 ? 0x20200000 : 0x30301010);
  }

  template <typename Reader, size_t Tokens, size_t Tiles>
  [[gnu::always_inline]] void sum_block(Reader& read, size_t index,
                                        I32 (&sums)[Tokens][Tiles]) const {
    constexpr size_t kChains = Tokens * Tiles < kDotChains ? kDotChains / (Tokens * Tiles) : 1;
    constexpr size_t kUnroll = Tiles > 1 ? 2 : 8;  // code vectors; more would spill the sums
    const SignTable* tables = tables_ + index * kBlockTables;
    I32 chains[kChains][Tokens][Tiles] = {};
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t)
      for (I32& sum : chains[0][t]) sum = start_;
#pragma GCC unroll 1
    for (size_t done = 0; done < kMostOperands / kFields; done += kUnroll) {
#pragma GCC unroll 8
      for (size_t vector = 0; vector < kUnroll; ++vector) {
        read.fetch_after(vector);
        I32 indices[kFields][Tiles];
        for (size_t field = 0; field < kFields; ++field)
          for (size_t v = 0; v < Tiles; ++v) indices[field][v] = read(v, vector, field);
#pragma GCC unroll 16
        for (size_t t = 0; t < Tokens; ++t) {
          const I32 four = in_place(load<I32>(tables + t * kBlockTables + 4 * vector));
          for (size_t field = 0; field < kFields; ++field) {
            I32(&chain)[Tiles] = chains[(vector * kFields + field) % kChains][t];
            for (size_t v = 0; v < Tiles; ++v)
              chain[v] = add_found(chain[v], four, indices[field][v]);
          }
        }
      }
      read.skip(kUnroll);
      tables += 4 * kUnroll;
    }
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t) {
      for (size_t v = 0; v < Tiles; ++v) {
        sums[t][v] = chains[0][t][v];
        for (size_t chain = 1; chain < kChains; ++chain) sums[t][v] += chains[chain][t][v];
      }
    }
  }

 private:
  [[gnu::always_inline]] I32 add_found(I32 sums, I32 tables, I32 indices) const {
    const __m512i found = _mm512_permutexvar_epi8(raw(indices), raw(tables));
    return in_place(lanes(_mm512_dpbusd_epi32(raw(sums), found, raw(ab_))));
  }

  I32 ab_;     // a, b, a, b in each lane
  I32 start_;  // of a block's sum, which takes off each entry's 128
  const SignTable* tables_;
  const float* scales_;
};

}  // namespace

constinit const KernelSet kAvx512Vbmi = kernel_set<WideLookupProduct>("avx512-vbmi");

}  // namespace needle::kernels
