// What kernel sets work on. These are plain structs with no functions, because files built with
// extra instruction flags include them: the linker could pick such a copy for any CPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace needle::kernels {

// A CQ matrix whose levels are rounded to small integers. See packed.h.
struct PackedMatrix {
  static constexpr std::size_t kLeastRows = 16;

  const std::uint8_t* codes;  // [rows, row_bytes], lowest bits first
  const std::uint8_t* norms;  // f16 [rows, groups], straight after the codes
  std::size_t rows;           // kLeastRows or more
  std::size_t row_bytes;
  std::size_t groups;
  std::size_t bits;         // 2 or 4
  std::uint8_t levels[16];  // by code, as integers plus `offset`
  std::int32_t offset;      // 0 for a set that multiplies signed bytes
  float step;               // what the integer 1 is worth
  bool narrow;              // no level is beyond kNarrowLevel
};

// Several products of such a level and an input can be summed in 16 bits.
inline constexpr int kNarrowLevel = 16;

// Rows of inputs to a packed product: rotated a group at a time, then rounded to int8 a block at a
// time. Each run of 16 values is stored as its 4 x 4 transpose, the order in which codes unpack.
struct QuantizedRows {
  static constexpr std::size_t kLeastBlock = 32;
  static constexpr std::size_t kMostBlock = 128;

  std::int8_t* values;  // [blocks, capacity, block]
  float* scales;        // [blocks, capacity]
  std::int32_t* sums;   // [blocks, capacity], of the values
  std::size_t capacity;
  std::size_t cols;
  std::size_t group;
  std::size_t block;  // the group, cut down to kMostBlock or padded with zeros to kLeastBlock
  std::size_t blocks;
};

// A KV cache is made of pages. A position's slot in its page is its remainder by this.
inline constexpr std::size_t kPageSlots = 32;

// Where one KV head's int8 keys and values lie, in bytes from the start of its part of a page.
// Pairs are interleaved for instructions that multiply two 16-bit values and add them.
struct PageLayout {
  std::size_t qk_dim;
  std::size_t v_dim;
  std::size_t key_pairs;     // qk_dim / 2
  std::size_t value_width;   // v_dim, padded to a multiple of 16
  std::size_t key_scales;    // f32 [kPageSlots]; the keys come first: [key_pairs, kPageSlots, 2]
  std::size_t value_scales;  // f32 [kPageSlots]
  std::size_t values;        // [kPageSlots / 2, value_width, 2]
  std::size_t bytes;
};

struct VisiblePage {
  const std::uint8_t* page;
  std::uint32_t slots;  // a bit for each that is visible; never 0
};

// The query heads of one token that share a KV head.
struct AttentionTask {
  // The most queries that a set takes in one sweep over the pages.
  static constexpr std::size_t kSweep = 6;

  const float* queries;  // [query_count, qk_dim]
  std::size_t query_count;
  const VisiblePage* pages;  // in position order
  std::size_t page_count;
  std::size_t head_offset;  // of the KV head's part, in each page
  float* out;               // [query_count, v_dim]
  float* scores;            // scratch: [kSweep, page_count * kPageSlots]
  std::int16_t* integers;   // scratch: [kSweep, page_count * kPageSlots + qk_dim]
};

// Generation 2 has only the three diagonals d1 to d3.
struct MlpWeights {
  static constexpr std::size_t kConditionRank = 8;

  std::size_t d;
  std::size_t n;  // d, padded to a power of two: the length of each diagonal
  const float* d1;
  const float* d2;
  const float* d3;

  std::size_t kron_rows;
  std::size_t kron_cols;
  const float* b2;
  const float* d4;
  const float* left[3];   // [kron_rows, kron_rows]
  const float* right[3];  // [kron_cols, kron_cols]
  const float* cond_v;    // [kConditionRank, d]
  const float* cond_u;    // [kConditionRank, n]
  const std::uint32_t* permutations[2];
};

inline constexpr std::size_t kMostLanes = 16;

}  // namespace needle::kernels
