// What kernel sets work on. These are plain structs with no functions, because files built with
// extra instruction flags include them: the linker could pick such a copy for any CPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace needle::kernels {

// 2-bit codes of 16 rows and one block of the input, as sets/bit_planes-inl.h reads them.
struct BitPlanes {
  static constexpr std::size_t kRows = 16;
  static constexpr std::size_t kFours = 32;  // of columns

  // A byte has the low bits of four codes, then their high bits. The rows go 0, 8, 1, 9 and so on.
  std::uint8_t bits[kFours][kRows];
  float scales[kRows];  // the norm times the step
};

// The sums of the subsets of four inputs, as two digits each. See sets/bit_planes-inl.h.
struct SubsetSums {
  std::uint8_t low[16];
  std::uint8_t high[16];
};

// A CQ matrix whose levels are rounded to small integers. See packed.h.
struct PackedMatrix {
  static constexpr std::size_t kLeastRows = 16;
  // This much of a row is read at a time, and belongs to one block of the input.
  static constexpr std::size_t kChunkBytes = 32;

  const std::uint8_t* codes;  // [rows, row_bytes], lowest bits first
  const std::uint8_t* norms;  // f16 [rows, groups], straight after the codes
  std::size_t rows;           // kLeastRows or more
  std::size_t row_bytes;
  std::size_t groups;
  std::size_t bits;         // 2 or 4
  std::uint8_t levels[16];  // by code, as integers plus `offset`
  std::int32_t offset;      // 0 for a set that multiplies signed bytes
  float step;               // a level is step times its integer
  bool narrow;              // no level is beyond kNarrowLevel
  const BitPlanes* planes;  // the matrix again, as [rows / 16 rounded up, blocks], or null
};

// Several products of such a level and an input can be summed in 16 bits.
inline constexpr int kNarrowLevel = 10;

// Rows of inputs to a packed product: rotated a group at a time, then rounded to int8 a block at a
// time. Each run of 16 values is stored as its 4 x 4 transpose, the order in which codes unpack.
struct QuantizedRows {
  static constexpr std::size_t kMostRows = 32;
  static constexpr std::size_t kLeastBlock = 64;
  static constexpr std::size_t kMostBlock = 128;

  std::int8_t* values;  // [blocks, count, block]
  float* scales;        // [blocks, count]
  std::int32_t* sums;   // [blocks, count], of the values
  std::size_t count;
  std::size_t cols;
  std::size_t group;
  std::size_t block;  // the group, cut down to kMostBlock or padded with zeros to kLeastBlock
  std::size_t blocks;
  bool for_narrow_levels;  // rounded so that a set may add their products up in 16 bits

  // The values again, only in WebAssembly.
  std::int16_t* paired;     // see sets/byte_pairs-inl.h
  SubsetSums* subset_sums;  // [count, blocks, block / 4], if for_narrow_levels
};

// Memory that will be read soon. A one-token product is bound by arithmetic, and what follows it by
// memory, so the product may prefetch some of these runs as it goes, and take them off the list.
struct Lookahead {
  static constexpr std::size_t kRunBytes = 512;

  const std::uint8_t* const* next = nullptr;
  const std::uint8_t* const* end = nullptr;
};

// The queries or keys of several tokens.
struct HeadRows {
  std::size_t rows;
  std::size_t stride;
  std::size_t dim;
  const float* angles;  // for each row, dim / 2 cosines and then as many sines
  std::size_t angle_stride;
};

// A KV cache is made of pages. A position's slot in its page is position % kPageSlots.
inline constexpr std::size_t kPageSlots = 32;

// Where one KV head's int8 keys and values lie, in bytes from the start of its part of a page.
// Pairs are interleaved for instructions that multiply two 16-bit values and add them.
struct PageLayout {
  std::size_t qk_dim;
  std::size_t v_dim;
  std::size_t key_pairs;     // half of qk_dim, padded with zeros to a multiple of 16
  std::size_t value_width;   // v_dim, padded to a multiple of 16
  std::size_t key_scales;    // f32 [kPageSlots]; the keys come first: [key_pairs, kPageSlots, 2]
  std::size_t value_scales;  // f32 [kPageSlots]
  std::size_t values;        // [kPageSlots / 2, value_width, 2]
  std::size_t bytes;
};

struct CachePage {
  const std::uint8_t* bytes;
  std::size_t first;  // position
};

struct Query {
  const float* values;           // [qk_dim]
  const std::uint32_t* visible;  // for each of the task's pages, a bit for each slot; not all 0
  float* out;                    // [v_dim]
};

// Queries that share a KV head: of one token, or of a few neighbours.
struct AttentionTask {
  static constexpr std::size_t kMostQueries = 8;

  const Query* queries;
  std::size_t query_count;
  const CachePage* pages;  // in position order
  std::size_t page_count;
  std::size_t head_offset;  // of the KV head's part, in each page
  std::size_t next_offset;  // of the part that will be read next, to prefetch
  float* scores;            // scratch: [kMostQueries, page_count * kPageSlots]
  std::int16_t* integers;   // scratch: [kMostQueries, the larger of that and 2 * key_pairs]
};

// The tensors are as an archive stores them. Generation 2 has only the diagonals d1 to d3.
struct MlpWeights {
  static constexpr std::size_t kConditionRank = 8;

  bool is_f16;  // else f32, as in an unquantised checkpoint
  std::size_t d;
  std::size_t n;  // d, padded to a power of two: the length of each diagonal
  const void* d1;
  const void* d2;
  const void* d3;

  std::size_t kron_rows;
  std::size_t kron_cols;
  const void* b2;
  const void* d4;
  const void* left[3];   // [kron_rows, kron_rows]
  const void* right[3];  // [kron_cols, kron_cols]
  const void* cond_v;    // [d, kConditionRank]
  const void* cond_u;    // [kConditionRank, n]
  const std::uint32_t* permutations[2];
};

inline constexpr std::size_t kMostLanes = 16;

// A round scales the rows, and then the columns.
inline constexpr int kSinkhornRounds = 20;

}  // namespace needle::kernels
