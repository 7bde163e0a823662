// Reading packed rows side by side.
//
// Codes are transposed as they are read, so that each 32-bit lane belongs to one row. A block's
// integer sum then needs no adding across lanes.
//
// Beyond what vector-inl.h lists, the set defines:
//   Halves, load_rows(p, stride)  32 bytes from p + 4 * stride * i, for each 128-bit part i
//   repeat16(p)                   the 16 bytes at p in each part
//   lookup(table, indices)        bytes chosen within each part
#pragma once

#include "sets/vector-inl.h"

namespace needle::kernels {
namespace {

// For each row, the integer levels of 16 weights: byte b of vector p is weight 4 b + p.
using Levels16 = I32[4];

// Interleaves the lower or the upper halves of each 128-bit part, an Element at a time.
template <typename Element, size_t Half, size_t... Index>
inline I32 interleave_as(I32 a, I32 b, std::index_sequence<Index...> /*elements*/) {
  // GCC would ignore the attribute on an alias.
  // NOLINTNEXTLINE(modernize-use-using)
  typedef Element Elements __attribute__((vector_size(sizeof(I32))));
  constexpr size_t kInPart = 16 / sizeof(Element);
  return reinterpret_cast<I32>(
      __builtin_shufflevector(reinterpret_cast<Elements>(a), reinterpret_cast<Elements>(b),
                              (Index / kInPart * kInPart + (Half * kInPart + Index % kInPart) / 2 +
                               Index % 2 * sizeof...(Index))...));
}

template <typename Element>
[[gnu::always_inline]] inline void interleave(I32 a, I32 b, I32& lower, I32& upper) {
  using Indices = std::make_index_sequence<sizeof(I32) / sizeof(Element)>;
  lower = interleave_as<Element, 0>(a, b, Indices{});
  upper = interleave_as<Element, 1>(a, b, Indices{});
}

// The lower halves of all 128-bit parts, and then the upper ones.
template <size_t... Index>
inline auto lower_halves_first(I32 vector, std::index_sequence<Index...> /*halves*/) {
  using Words = std::int64_t __attribute__((vector_size(sizeof(I32))));
  constexpr size_t kParts = kWidth / 4;
  const auto words = reinterpret_cast<Words>(vector);
  return __builtin_shufflevector(words, words, (Index % kParts * 2 + Index / kParts)...);
}

// Transposes 4 x 4 lanes in each 128-bit part.
[[gnu::always_inline]] inline void transpose(I32* words) {
  I32 pairs[4];
  interleave<std::int32_t>(words[0], words[1], pairs[0], pairs[1]);
  interleave<std::int32_t>(words[2], words[3], pairs[2], pairs[3]);
  interleave<std::int64_t>(pairs[0], pairs[2], words[0], words[1]);
  interleave<std::int64_t>(pairs[1], pairs[3], words[2], words[3]);
}

// Looks up the lower or the upper nibble of each byte, in a table that repeats every 16 bytes.
[[gnu::always_inline]] inline I32 lookup_nibbles(I32 table, I32 bytes, bool upper) {
#if defined(__AVX512VBMI__)  // vpermb reads six bits of an index, so the nibble needs no mask
  return lanes(_mm512_permutexvar_epi8(raw(upper ? bytes >> 4 : bytes), raw(table)));
#elif defined(__ARM_NEON)  // which alone has an instruction that shifts bytes
  const auto shifted = reinterpret_cast<I32>(reinterpret_cast<uint8x16_t>(bytes) >> 4);
  return lookup(table, upper ? shifted : bytes & 0x0F0F0F0F);
#else
  return lookup(table, (upper ? bytes >> 4 : bytes) & 0x0F0F0F0F);
#endif
}

template <size_t Bits>
class Unpacker {
 public:
  static constexpr size_t kWeights = PackedMatrix::kChunkBytes * 8 / Bits;

  explicit Unpacker(const PackedMatrix& matrix) : stride_(matrix.row_bytes) {
    const I32 levels = repeat16(matrix.levels);
    static constexpr std::uint8_t kFirstCode[16] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
    static constexpr std::uint8_t kSecondCode[16] = {0, 0, 0, 0, 1, 1, 1, 1,
                                                     2, 2, 2, 2, 3, 3, 3, 3};
    first_ = Bits == 2 ? lookup(levels, repeat16(kFirstCode)) : levels;
    second_ = lookup(levels, repeat16(kSecondCode));
  }

  // A chunk of each of kWidth rows. Lane r of a word belongs to row r.
  struct Chunk {
    I32 words[8];
  };

  [[gnu::always_inline]] Chunk read(const std::uint8_t* codes) const {
    Chunk chunk;
    for (size_t k = 0; k < 4; ++k) {
      const Halves rows = load_rows(codes + k * stride_, stride_);
      chunk.words[k] = in_order(rows.first);
      chunk.words[4 + k] = in_order(rows.second);
    }
    transpose(chunk.words);
    transpose(chunk.words + 4);
    return chunk;
  }

  // Calls use(run, levels) for each run of 16 weights.
  template <typename Use>
  [[gnu::always_inline]] void unpack(const Chunk& chunk, Use use) const {
#pragma GCC unroll 8
    for (size_t run = 0; run < kWeights / 16; ++run) {
      const I32 word = chunk.words[run * Bits / 2];
      if constexpr (Bits == 2) {
        use(run, Levels16{level(word, 0), level(word, 1), level(word, 2), level(word, 3)});
      } else {
        const I32 odd = chunk.words[2 * run + 1];
        use(run, Levels16{level(word, 0), level(word, 1), level(odd, 0), level(odd, 1)});
      }
    }
  }

  // The level of one of the codes in each byte.
  [[gnu::always_inline]] I32 level(I32 bytes, size_t code) const {
    const size_t bit = code * Bits;
    return lookup_nibbles(bit % 4 == 0 ? first_ : second_, bytes, bit >= 4);
  }

 private:
  // 4-bit codes unpack in the order of 2-bit ones once each run has its even bytes first.
  static I32 in_order(I32 bytes) {
    static constexpr std::uint8_t kEvenThenOdd[16] = {0, 2,  4,  6,  1, 3,  5,  7,
                                                      8, 10, 12, 14, 9, 11, 13, 15};
    return Bits == 2 ? bytes : lookup(bytes, repeat16(kEvenThenOdd));
  }

  size_t stride_;
  I32 first_;   // by nibble, the level of its first code
  I32 second_;  // and of its second, with 2 bits
};

// The factors that turn a group's integer sums into floats, for Vectors * kWidth rows.
template <size_t Vectors = 1>
class RowScales {
 public:
  RowScales(const PackedMatrix& matrix, size_t row)
      : norms_(matrix.norms + row * matrix.groups * 2),
        groups_(matrix.groups),
        step_(matrix.step) {}

  // Groups must be visited in rising order.
  [[gnu::always_inline]] void move_to(size_t group) {
    if (group >= end_) read_next();
    place_ = group + 8 - end_;
  }

  [[gnu::always_inline]] F32 of_vector(size_t v) const {
    return load_halves(by_group_[v][place_]) * step_;
  }

 private:
  // Loads the eight norms that end at end_. With fewer than eight groups this also reads the bytes
  // before them, which is safe; reading past them could leave the file.
  [[gnu::always_inline]] void read_next() {
    const size_t stride = groups_ * 2;
    end_ = lesser(end_ + 8, groups_);
    const std::uint8_t* from = norms_ + end_ * 2 - PackedMatrix::kChunkBytes;
    for (size_t v = 0; v < Vectors; ++v, from += kWidth * stride) {
      I32 rows[4];
      for (size_t k = 0; k < 4; ++k) rows[k] = load_rows(from + k * stride, stride).second;
      I32 pairs[4];
      interleave<std::int16_t>(rows[0], rows[1], pairs[0], pairs[1]);
      interleave<std::int16_t>(rows[2], rows[3], pairs[2], pairs[3]);
      I32 fours[4];  // each part has two groups, of four rows
      interleave<std::int32_t>(pairs[0], pairs[2], fours[0], fours[1]);
      interleave<std::int32_t>(pairs[1], pairs[3], fours[2], fours[3]);
      for (size_t k = 0; k < 4; ++k)
        store(by_group_[v][2 * k],
              lower_halves_first(fours[k], std::make_index_sequence<kWidth / 2>{}));
    }
  }

  alignas(I32) std::uint16_t by_group_[Vectors][8][kWidth];
  const std::uint8_t* norms_;
  size_t groups_;
  float step_;
  size_t end_ = 0;
  size_t place_ = 0;
};

// Rows are read side by side, which the CPU's prefetcher does not follow. This prefetches the same
// bytes in order, kLead ahead. It runs on past the matrix, as the next tensor in the file is
// usually the next one needed.
class Prefetcher {
 public:
  Prefetcher(const PackedMatrix& matrix, size_t row)
      : codes_(reinterpret_cast<std::uintptr_t>(matrix.codes) + row * matrix.row_bytes + kLead),
        norms_(reinterpret_cast<std::uintptr_t>(matrix.norms) + row * matrix.groups * 2 +
               kLead / 16) {}

  // Prefetches the first kLead bytes, which an earlier product may not have covered.
  void catch_up(size_t bytes) const {
    for (size_t i = 0; i < lesser(bytes, kLead); i += 64) fetch(codes_ - kLead + i);
    for (size_t i = 0; i < lesser(bytes, kLead) / 16; i += 64) fetch(norms_ - kLead / 16 + i);
  }

  // Call this after reading each cache line of codes, or less.
  [[gnu::always_inline]] void pass(size_t bytes) {
    fetch(codes_);
    codes_ += bytes;
  }

  // Call this for every four cache lines. It takes a line from each of four pages further on into
  // the second-level cache: one core reads memory faster as several streams than as one.
  [[gnu::always_inline]] void fetch_far() const {
    constexpr size_t kPage = 4096;
    const std::uintptr_t place = codes_ + kFarLead - kLead;
    const size_t within = place % (4 * kPage);
    for (size_t page = 0; page < 4; ++page)
      fetch_for_later(pointer(place - within + page * kPage + within / 4));
  }

  // Call this for each Unpacker::read.
  [[gnu::always_inline]] void pass_chunk() {
    for (size_t i = 0; i < kWidth * PackedMatrix::kChunkBytes; i += 64) pass(64);
  }

  // Call this after reading one group's norms for so many vectors of rows.
  [[gnu::always_inline]] void pass_norms(size_t vectors = 1) {
    fetch(norms_);
    norms_ += vectors * 2 * kWidth;
  }

 private:
  static constexpr size_t kLead = 8192;
  static constexpr size_t kFarLead = 32768;

  static const void* pointer(std::uintptr_t address) {
    return reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
  }
  static void fetch(std::uintptr_t address) { __builtin_prefetch(pointer(address)); }

  // Not pointers, because they may pass the end of the file.
  std::uintptr_t codes_;
  std::uintptr_t norms_;
};

}  // namespace
}  // namespace needle::kernels
