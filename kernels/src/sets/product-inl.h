// Packed weights times rounded inputs. A block's sum is an exact integer, and a token gets the same
// floating-point operations in the same order, whether it is alone or in a batch.
//
// A Method is DotProduct, LookupProduct or WideLookupProduct. It has:
//   kCoding                       of the matrices that it reads
//   kTileVectors                  the vectors of rows in a tile
//   kFields, unpack(codes, field) a vector of codes holds so many operands, each for four inputs
//   code_vectors(), kMostOperands in one block of a tile
//   sum_block(read, index, sums)  one block of some tiles, times the input's tokens from `index`.
//                                 read(tile, vector, field) gives it the next operands, and
//                                 read.skip(vectors) moves past them.
//   scale(index)                  the factor that undoes the rounding of that block of the input
//   tabulate                      if it looks products up: see sign_tables-inl.h
//   kTokens, kTiles               how many fit in registers together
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

// Whole tiles of a matrix times an input.
struct Product {
  const PackedMatrix& matrix;
  const QuantizedRows& input;
  size_t first_tile;
  size_t end_tile;
  float* out;  // for the first tile's first row
  size_t out_stride;
};

// Walks through the blocks of Tiles neighbouring tiles, and reads their operands from the codes.
template <typename Method, size_t Tiles>
class TileReader {
 public:
  static constexpr size_t kVectors = Tiles * Method::kTileVectors;  // of rows

  TileReader(const Method& method, const PackedMatrix& matrix, size_t tile)
      : method_(method),
        tile_bytes_(matrix.tile_bytes),
        norms_(matrix.tiles + tile * tile_bytes_),
        codes_(norms_ + matrix.norm_bytes) {}

  [[gnu::always_inline]] I32 operator()(size_t tile, size_t vector, size_t field) const {
    return method_.unpack(load<I32>(codes_ + tile * tile_bytes_ + vector * sizeof(I32)), field);
  }

  // Call this for at least one vector in each cache line. Matrices lie in the order of their use,
  // so it runs on into the next one.
  [[gnu::always_inline]] void fetch_after(size_t vector) const {
    for (size_t tile = 0; tile < Tiles; ++tile)
      __builtin_prefetch(codes_ + tile * tile_bytes_ + vector * sizeof(I32) + kLead);
  }

  void skip(size_t vectors) { codes_ += vectors * sizeof(I32); }

  // Those of each block in turn.
  [[gnu::always_inline]] void read_norms(F32 (&norms)[kVectors]) {
    for (size_t tile = 0; tile < Tiles; ++tile) {
      const auto* halves = reinterpret_cast<const std::uint16_t*>(norms_ + tile * tile_bytes_);
      __builtin_prefetch(norms_ + tile * tile_bytes_ + kLead);
      for (size_t v = 0; v < Method::kTileVectors; ++v)
        norms[tile * Method::kTileVectors + v] = load_halves(halves + v * kWidth);
    }
    norms_ += Method::kTileVectors * kWidth * sizeof(std::uint16_t);
  }

 private:
  static constexpr size_t kLead = 12288;

  const Method& method_;
  size_t tile_bytes_;
  const std::uint8_t* norms_;
  const std::uint8_t* codes_;
};

// Reads a panel: the operands of one block of Tiles tiles, unpacked once for many tokens.
template <typename Method, size_t Tiles>
struct PanelReader {
  const I32 (*operands)[Tiles];

  I32 operator()(size_t tile, size_t vector, size_t field) const {
    return operands[vector * Method::kFields + field][tile];
  }
  static void fetch_after(size_t /*vector*/) {}
  void skip(size_t vectors) { operands += vectors * Method::kFields; }
};

template <typename Method, size_t Tokens, size_t Vectors>
[[gnu::always_inline]] inline void add_block(const Method& method, size_t index,
                                             const I32 (&sums)[Tokens][Vectors],
                                             const F32 (&norms)[Vectors],
                                             F32 (*__restrict totals)[Vectors]) {
#pragma GCC unroll 16
  for (size_t t = 0; t < Tokens; ++t) {
    const F32 scale = splat(method.scale(index + t));
    for (size_t v = 0; v < Vectors; ++v)
      totals[t][v] = fused(to_floats(sums[t][v]) * norms[v], scale, totals[t][v]);
  }
}

template <typename Method, size_t Vectors>
[[gnu::always_inline]] inline void store_totals(const Product& p, size_t tile, size_t token,
                                                const F32 (&totals)[Vectors]) {
  float* out = p.out + token * p.out_stride + (tile - p.first_tile) * Method::kTileVectors * kWidth;
  const float step = p.matrix.step;
  for (size_t v = 0; v < Vectors; ++v) store(out + v * kWidth, totals[v] * step);
}

// Tokens tokens from `token`, straight from the codes. A tile at a time reads memory in order.
template <typename Method, size_t Tokens>
[[gnu::noinline]] void multiply_few(const Product& p, size_t token) {
  constexpr size_t kVectors = Method::kTileVectors;
  const Method method(p.matrix, p.input);
  const size_t stride = p.input.count;
  const size_t end = p.input.blocks * stride;
  for (size_t tile = p.first_tile; tile < p.end_tile; ++tile) {
    TileReader<Method, 1> reader(method, p.matrix, tile);
    F32 totals[Tokens][kVectors] = {};
    for (size_t index = token; index < end; index += stride) {
      I32 sums[Tokens][kVectors];
      F32 norms[kVectors];
      method.sum_block(reader, index, sums);
      reader.read_norms(norms);
      add_block(method, index, sums, norms, totals);
    }
#pragma GCC unroll 4
    for (size_t t = 0; t < Tokens; ++t) store_totals<Method>(p, tile, token + t, totals[t]);
  }
}

// The first `tokens` tokens, a multiple of Method::kTokens, times the tiles from `tile`: Tiles at a
// time, and then singly.
template <typename Method, size_t Tiles>
[[gnu::noinline]] void multiply_many(const Product& p, size_t tokens, size_t tile) {
  constexpr size_t kVectors = Tiles * Method::kTileVectors;
  const Method method(p.matrix, p.input);
  I32 panel[Method::kMostOperands][Tiles];
  F32 totals[QuantizedRows::kMostRows][kVectors];
  for (; tile + Tiles <= p.end_tile; tile += Tiles) {
    TileReader<Method, Tiles> reader(method, p.matrix, tile);
    __builtin_memset(totals, 0, tokens * sizeof *totals);
    for (size_t block = 0; block < p.input.blocks; ++block) {
#pragma GCC unroll 1
      for (size_t vector = 0, end = method.code_vectors(); vector < end; ++vector) {
        reader.fetch_after(0);
        for (size_t field = 0; field < Method::kFields; ++field)
          for (size_t v = 0; v < Tiles; ++v)
            panel[vector * Method::kFields + field][v] = reader(v, 0, field);
        reader.skip(1);
      }
      F32 norms[kVectors];
      reader.read_norms(norms);
      for (size_t token = 0; token < tokens; token += Method::kTokens) {
        const size_t index = block * p.input.count + token;
        I32 sums[Method::kTokens][kVectors];
        PanelReader<Method, Tiles> unpacked{panel};
        method.sum_block(unpacked, index, sums);
        add_block(method, index, sums, norms, totals + token);
      }
    }
    for (size_t token = 0; token < tokens; ++token)
      store_totals<Method>(p, tile, token, totals[token]);
  }
  if constexpr (Tiles > 1)
    if (tile < p.end_tile) multiply_many<Method, 1>(p, tokens, tile);
}

template <typename Method>
void multiply_tiles(const Product& p) {
  constexpr size_t kLeastForPanels = 8;
  const size_t tokens = p.input.count;
  size_t done = tokens < kLeastForPanels ? 0 : tokens - tokens % Method::kTokens;
  if (done > 0) multiply_many<Method, Method::kTiles>(p, done, p.first_tile);
  for (; done + 4 <= tokens; done += 4) multiply_few<Method, 4>(p, done);
  for (; done + 2 <= tokens; done += 2) multiply_few<Method, 2>(p, done);
  if (done < tokens) multiply_few<Method, 1>(p, done);
}

// Rows [first, end). A tile that is wanted only in part is computed to one side.
template <typename Method>
void multiply_rows(const PackedMatrix& matrix, size_t first, size_t end, const QuantizedRows& input,
                   float* out, size_t out_stride) {
  constexpr size_t kRows = Method::kTileVectors * kWidth;
  for (size_t count = 0; first < end; first += count, out += count) {
    const size_t tile = first / kRows;
    if (first % kRows == 0 && first + kRows <= end) {
      count = end / kRows * kRows - first;
      multiply_tiles<Method>({matrix, input, tile, end / kRows, out, out_stride});
      continue;
    }
    count = lesser(end, (tile + 1) * kRows) - first;
    float whole[QuantizedRows::kMostRows * kRows];
    multiply_tiles<Method>({matrix, input, tile, tile + 1, whole, kRows});
    for (size_t t = 0; t < input.count; ++t)
      each_vector(count, [&](auto at) {
        at.put(out + t * out_stride, at.get(whole + t * kRows + first % kRows));
      });
  }
}

// TwoBits is the set's Method for 2-bit codes.
template <typename TwoBits>
inline void multiply(const PackedMatrix& matrix, size_t first, size_t count,
                     const QuantizedRows& input, float* out, size_t out_stride) {
  const auto method =
      matrix.coding == Coding::four_bits ? multiply_rows<DotProduct<4>> : multiply_rows<TwoBits>;
  method(matrix, first, first + count, input, out, out_stride);
}

template <typename TwoBits>
inline void quantize(const float* x, const QuantizedRows& rows, size_t row, float* scratch) {
  constexpr size_t kShort = QuantizedRows::kLeastBlock;
  constexpr size_t kLong = QuantizedRows::kMostBlock;
  rotate_groups(x, rows, scratch);
  const float scale = inverse_root(rows.group);
  if (rows.values != nullptr)
    (rows.block == kShort ? round_values<kShort> : round_values<kLong>)(scratch, scale, rows, row);
  if constexpr (TwoBits::kCoding != Coding::two_bits)
    if (rows.tables != nullptr) TwoBits::tabulate(scratch, scale, rows, row);
}

}  // namespace
}  // namespace needle::kernels
