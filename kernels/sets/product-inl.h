// Packed weights times int8 inputs.
//
// Codes are transposed as they are read, so that each 32-bit lane belongs to one row. A block's
// integer sum then needs no adding across lanes, and one token or many take the same float steps.
//
// Beyond what vector-inl.h lists, the set defines:
//   load_rows(p, stride)          16 bytes from p + 4 * stride * i into each 128-bit part i
//   repeat16(p)                   the 16 bytes at p in each part
//   lookup(table, indices)        bytes chosen within each part
//   low_halves(v)                 the f16 in the low half of each lane
//   Inputs, load_inputs(p)        16 int8 inputs
//   dot16<Narrow>(sum, w, x)      sum + each lane's 16 levels times those inputs
//   kPanelVectors, kPanelTokens   the rows and tokens whose sums fit in registers
#pragma once

#include "needle/kernels/sets/vector-inl.h"

namespace needle::kernels {
namespace {

// For each row, the integer levels of 16 weights: byte b of vector p is weight 4 b + p.
using Levels16 = I32[4];

// Interleaves the lower or upper halves of each 128-bit part, Run lanes at a time.
template <size_t Run, size_t Half, size_t... Lane>
inline I32 interleave(I32 a, I32 b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b,
                                 (Lane / 4 * 4 + 2 * Half + (Run == 1 ? Lane % 4 / 2 : Lane % 2) +
                                  Lane / Run % 2 * kWidth)...);
}

// Afterwards lane r of words[k] is what was word k of row r's 16 bytes.
[[gnu::always_inline]] inline void transpose(I32 (&words)[4]) {
  const I32 low[2] = {interleave<1, 0>(words[0], words[1], LaneIndices{}),
                      interleave<1, 0>(words[2], words[3], LaneIndices{})};
  const I32 high[2] = {interleave<1, 1>(words[0], words[1], LaneIndices{}),
                       interleave<1, 1>(words[2], words[3], LaneIndices{})};
  words[0] = interleave<2, 0>(low[0], low[1], LaneIndices{});
  words[1] = interleave<2, 1>(low[0], low[1], LaneIndices{});
  words[2] = interleave<2, 0>(high[0], high[1], LaneIndices{});
  words[3] = interleave<2, 1>(high[0], high[1], LaneIndices{});
}

template <size_t Bits>
class Unpacker {
 public:
  static constexpr size_t kRuns = 8 / Bits;  // of 16 weights, in 16 bytes
  static constexpr size_t kWeights = 16 * kRuns;

  explicit Unpacker(const PackedMatrix& matrix) : stride_(matrix.row_bytes) {
    std::uint8_t tables[2][16];
    for (size_t nibble = 0; nibble < 16; ++nibble) {
      tables[0][nibble] = matrix.levels[Bits == 2 ? nibble % 4 : nibble];
      tables[1][nibble] = matrix.levels[nibble / 4];
    }
    first_ = repeat16(tables[0]);
    second_ = repeat16(tables[1]);
  }

  // Calls use(run, levels) for each run in the 16 bytes at `codes` of kWidth rows.
  template <typename Use>
  [[gnu::always_inline]] void unpack(const std::uint8_t* codes, Use use) const {
    static constexpr std::uint8_t kEvenThenOdd[16] = {0, 2,  4,  6,  1, 3,  5,  7,
                                                      8, 10, 12, 14, 9, 11, 13, 15};
    I32 words[4];
    for (size_t k = 0; k < 4; ++k) {
      words[k] = load_rows(codes + k * stride_, stride_);
      if constexpr (Bits == 4) words[k] = lookup(words[k], repeat16(kEvenThenOdd));
    }
    transpose(words);
#pragma GCC unroll 4
    for (size_t run = 0; run < kRuns; ++run) {
      if constexpr (Bits == 2) {
        const I32 word = words[run];
        use(run, Levels16{lookup(first_, low(word)), lookup(second_, low(word)),
                          lookup(first_, high(word)), lookup(second_, high(word))});
      } else {
        const I32 even = words[2 * run];
        const I32 odd = words[2 * run + 1];
        use(run, Levels16{lookup(first_, low(even)), lookup(first_, high(even)),
                          lookup(first_, low(odd)), lookup(first_, high(odd))});
      }
    }
  }

 private:
  static I32 low(I32 bytes) { return bytes & 0x0F0F0F0F; }
  static I32 high(I32 bytes) { return bytes >> 4 & 0x0F0F0F0F; }

  size_t stride_;
  I32 first_;   // by nibble, the level of its first code
  I32 second_;  // and of its second, with 2 bits
};

// What an integer sum is worth in each of kWidth rows, for groups taken in rising order.
class RowScales {
 public:
  void start(const PackedMatrix& matrix, size_t row) {
    matrix_ = &matrix;
    norms_ = matrix.norms + row * matrix.groups * 2;
    end_ = 0;
  }

  [[gnu::always_inline]] F32 of_group(size_t group) {
    if (group >= end_) read_next();
    const size_t place = group + 8 - end_;
    return low_halves(pairs_[place / 2] >> static_cast<int>(place % 2 * 16)) * matrix_->step;
  }

 private:
  // Takes the eight norms that end at end_. Reading back from there may stray into the row before
  // or the codes, where reading forward could leave the file.
  [[gnu::always_inline]] void read_next() {
    const size_t stride = matrix_->groups * 2;
    end_ = lesser(end_ + 8, matrix_->groups);
    for (size_t k = 0; k < 4; ++k)
      pairs_[k] = load_rows(norms_ + k * stride + end_ * 2 - 16, stride);
    transpose(pairs_);
  }

  I32 pairs_[4];
  const PackedMatrix* matrix_;
  const std::uint8_t* norms_;
  size_t end_;
};

// Rows are read side by side, which the CPU's prefetcher does not follow. This runs straight
// through the same bytes, some way ahead.
class Prefetcher {
 public:
  Prefetcher(const std::uint8_t* codes, size_t lead)
      : next_(reinterpret_cast<std::uintptr_t>(codes) + lead) {}

  // Once for each Unpacker::unpack.
  void advance() {
    for (size_t i = 0; i < kWidth / 4; ++i, next_ += 64)
      __builtin_prefetch(
          reinterpret_cast<const void*>(next_));  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  std::uintptr_t next_;  // not a pointer, because it may pass the end of the file
};

struct Product {
  const PackedMatrix& matrix;
  const QuantizedRows& input;
  size_t group_shift;  // from a block's number to its group's

  I32 empty_sum(size_t index) const { return I32{} - matrix.offset * input.sums[index]; }

  F32 add_block(F32 total, I32 sum, F32 row_scales, size_t index) const {
    return fused(to_floats(sum) * row_scales, splat(input.scales[index]), total);
  }
};

// kWidth rows times the only token, straight from the codes.
template <size_t Bits, bool Narrow>
inline F32 multiply_vector(const Product& p, const Unpacker<Bits>& unpacker, size_t row) {
  const std::uint8_t* codes = p.matrix.codes + row * p.matrix.row_bytes;
  Prefetcher prefetcher(codes, kWidth * p.matrix.row_bytes + 2048);
  RowScales scales;
  scales.start(p.matrix, row);
  F32 total{};
  for (size_t block = 0; block < p.input.blocks; ++block) {
    const size_t index = block * p.input.capacity;
    const std::int8_t* x = p.input.values + index * p.input.block;
    I32 sums[Unpacker<Bits>::kRuns] = {p.empty_sum(index)};
    for (size_t i = 0; i < p.input.block; i += Unpacker<Bits>::kWeights, codes += 16) {
      prefetcher.advance();
      unpacker.unpack(codes, [&](size_t run, const Levels16& levels) {
        sums[run] = dot16<Narrow>(sums[run], levels, load_inputs(x + i + 16 * run));
      });
    }
    for (size_t run = 1; run < Unpacker<Bits>::kRuns; ++run) sums[0] += sums[run];
    total = p.add_block(total, sums[0], scales.of_group(block >> p.group_shift), index);
  }
  return total;
}

// One block of Vectors * kWidth rows, unpacked once for many tokens.
template <size_t Vectors>
struct Panel {
  Levels16 levels[QuantizedRows::kMostBlock / 16][Vectors];
  F32 scales[Vectors];
};

// Adds the panel's block to the totals of `tokens` tokens, Tokens at a time and then fewer.
// `index` is the first one's place in the input.
template <bool Narrow, size_t Tokens, size_t Vectors>
inline void apply_panel(const Product& p, const Panel<Vectors>& panel, size_t index, size_t tokens,
                        F32 (*totals)[Vectors]) {
  const size_t block = p.input.block;
  for (; tokens >= Tokens; tokens -= Tokens, index += Tokens, totals += Tokens) {
    const std::int8_t* x = p.input.values + index * block;
    I32 sums[Tokens][Vectors];
    for (size_t t = 0; t < Tokens; ++t)
      for (size_t v = 0; v < Vectors; ++v) sums[t][v] = p.empty_sum(index + t);
    size_t run = 0;
    do {
#pragma GCC unroll 16
      for (size_t t = 0; t < Tokens; ++t) {
        const Inputs inputs = load_inputs(x + t * block + 16 * run);
        for (size_t v = 0; v < Vectors; ++v)
          sums[t][v] = dot16<Narrow>(sums[t][v], panel.levels[run][v], inputs);
      }
    } while (++run < block / 16);
#pragma GCC unroll 16
    for (size_t t = 0; t < Tokens; ++t)
      for (size_t v = 0; v < Vectors; ++v)
        totals[t][v] = p.add_block(totals[t][v], sums[t][v], panel.scales[v], index + t);
  }
  if constexpr (Tokens > 1) apply_panel<Narrow, Tokens / 2>(p, panel, index, tokens, totals);
}

template <size_t Bits, bool Narrow, size_t Vectors>
inline void multiply_panels(const Product& p, const Unpacker<Bits>& unpacker, size_t row,
                            size_t first_token, size_t tokens, F32 (*totals)[Vectors]) {
  const size_t stride = kWidth * p.matrix.row_bytes;
  const std::uint8_t* codes = p.matrix.codes + row * p.matrix.row_bytes;
  Prefetcher prefetcher(codes, Vectors * stride);
  RowScales scales[Vectors];
  for (size_t v = 0; v < Vectors; ++v) scales[v].start(p.matrix, row + v * kWidth);
  __builtin_memset(totals, 0, tokens * sizeof *totals);

  Panel<Vectors> panel;
  for (size_t block = 0; block < p.input.blocks; ++block) {
    for (size_t i = 0; i < p.input.block; i += Unpacker<Bits>::kWeights, codes += 16) {
      for (size_t v = 0; v < Vectors; ++v) {
        prefetcher.advance();
        unpacker.unpack(codes + v * stride, [&](size_t run, const Levels16& levels) {
          for (size_t k = 0; k < 4; ++k) panel.levels[i / 16 + run][v][k] = levels[k];
        });
      }
    }
    for (size_t v = 0; v < Vectors; ++v)
      panel.scales[v] = scales[v].of_group(block >> p.group_shift);
    apply_panel<Narrow, kPanelTokens>(p, panel, block * p.input.capacity + first_token, tokens,
                                      totals);
  }
}

// Writes rows [row, row + count) for every token, where count is at most Vectors * kWidth. Near the
// matrix's end it computes earlier rows too, so as to read whole vectors.
template <size_t Bits, bool Narrow, size_t Vectors>
inline void multiply_tile(const Product& p, const Unpacker<Bits>& unpacker, size_t row,
                          size_t count, size_t tokens, float* out, size_t out_stride) {
  constexpr size_t kMostTokens = 64;
  const size_t start = lesser(row, p.matrix.rows - Vectors * kWidth);
  F32 totals[kMostTokens][Vectors];
  for (size_t first = 0; first < tokens; first += kMostTokens) {
    const size_t present = lesser(kMostTokens, tokens - first);
    if (Vectors == 1 && tokens == 1)
      totals[0][0] = multiply_vector<Bits, Narrow>(p, unpacker, start);
    else
      multiply_panels<Bits, Narrow>(p, unpacker, start, first, present, totals);
    for (size_t t = 0; t < present; ++t) {
      const float* from = reinterpret_cast<const float*>(totals[t]) + (row - start);
      float* to = out + (first + t) * out_stride;
      if (count == Vectors * kWidth)
        for (size_t v = 0; v < Vectors; ++v) store(to + v * kWidth, totals[t][v]);
      else
        store_part(to, load_part(from, count), count);
    }
  }
}

template <size_t Bits, bool Narrow>
void multiply_as(const Product& p, size_t first, size_t count, size_t tokens, float* out,
                 size_t out_stride) {
  constexpr size_t kPanelRows = kPanelVectors * kWidth;
  const Unpacker<Bits> unpacker(p.matrix);
  size_t i = 0;
  for (; tokens > 1 && i + kPanelRows <= count; i += kPanelRows)
    multiply_tile<Bits, Narrow, kPanelVectors>(p, unpacker, first + i, kPanelRows, tokens, out + i,
                                               out_stride);
  for (; i < count; i += kWidth)
    multiply_tile<Bits, Narrow, 1>(p, unpacker, first + i, lesser(kWidth, count - i), tokens,
                                   out + i, out_stride);
}

inline void multiply(const PackedMatrix& matrix, size_t first, size_t count,
                     const QuantizedRows& input, size_t tokens, float* out, size_t out_stride) {
  const Product p{matrix, input, static_cast<size_t>(__builtin_ctzl(input.blocks / matrix.groups))};
  if (matrix.bits == 4) return multiply_as<4, false>(p, first, count, tokens, out, out_stride);
  if (matrix.narrow) return multiply_as<2, true>(p, first, count, tokens, out, out_stride);
  multiply_as<2, false>(p, first, count, tokens, out, out_stride);
}

}  // namespace
}  // namespace needle::kernels
