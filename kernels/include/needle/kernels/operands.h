// What kernel sets work on. These are plain structs with no functions, because files built with
// extra instruction flags include them: the linker could pick such a copy for any CPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace needle::kernels {

// How a PackedMatrix holds its codes. "A vector" and "a lane" are those of the set that reads it.
enum class Coding : std::uint8_t {
  // For a dot product. Each 32-bit lane of a vector belongs to one row, and holds the codes of 16
  // or 8 weights. Byte b of it has those of weights b, b + 4, and so on, lowest bits first.
  two_bits,
  four_bits,
  // For table look-ups, with levels that are (+-a +-b) / 2, so that a code is two signs. Each 16
  // bits belong to one row and hold 8 weights: a byte of the signs of a, and a byte of those of b.
  // Each nibble is an index into a SignTable. A tile is kSignVectors vectors wide, and its 128-bit
  // part i has rows 4 i to 4 i + 3 of the tile's first half, and then the same of its second.
  signs,
  // The same 16 bits, but two of them in each 32-bit lane, which belongs to one row.
  wide_signs,
};

// A CQ matrix whose levels are rounded to small integers, laid out for one set. See packed.h.
//
// A tile is the rows that are read side by side. It starts with their norms, as f16 [blocks, rows],
// and its codes follow a vector at a time. So a product reads memory in order and never transposes.
struct PackedMatrix {
  const std::uint8_t* tiles;
  std::size_t tile_bytes;
  std::size_t norm_bytes;  // of a tile, with their padding
  Coding coding;
  std::uint8_t levels[16];  // by code, as integers plus `offset`; for signs, a and b
  std::int32_t offset;      // 0 for a set that multiplies signed bytes
  float step;               // a level is step times its integer
};

inline constexpr std::size_t kSignVectors = 2;  // which share each load of a table
inline constexpr int kMostSignLevel = 10;       // (a + b) / 2

// The 16 sums +-x0 +-x1 +-x2 +-x3 of four inputs, rounded to int8 and then raised by 128. Bits 0
// to 3 of the index are set where x0, x2, x1 and x3 are added.
struct SignTable {
  std::uint8_t sums[16];
};

// Rows of inputs to a packed product. They are rotated a group at a time, and then rounded a block
// at a time: as values for dot products, as tables for look-ups, or as both.
struct QuantizedRows {
  static constexpr std::size_t kMostRows = 32;
  static constexpr std::size_t kLeastBlock = 64;
  static constexpr std::size_t kMostBlock = 128;

  std::size_t count;
  std::size_t cols;
  std::size_t group;
  std::size_t block;  // the group, cut down to kMostBlock or padded with zeros to kLeastBlock
  std::size_t blocks;

  void* values;        // [blocks, count, block] of the set's Input, or null
  float* scales;       // [blocks, count]
  std::int32_t* sums;  // [blocks, count], of the values

  SignTable* tables;    // [blocks, count, kMostBlock / 4], or null
  float* table_scales;  // [blocks, count]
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
// A run is as many neighbours as the set multiplies and adds up in one lane: two or four.
struct PageLayout {
  std::size_t qk_dim;
  std::size_t v_dim;
  std::size_t key_width;     // qk_dim, padded with zeros to a multiple of 16
  std::size_t value_width;   // v_dim, padded to a multiple of 16
  std::size_t key_scales;    // f32 [kPageSlots]; the keys come first: [runs, kPageSlots, run]
  std::size_t value_scales;  // f32 [kPageSlots]
  std::size_t values;        // [kPageSlots / run, value_width, run]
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
  std::size_t head_offset;       // of the KV head's part, in each page
  std::size_t next_offset;       // of the part that will be read next, to prefetch
  const std::uint8_t* upcoming;  // weights that will be read soon, to prefetch
  float* scores;                 // scratch: [kMostQueries, page_count * kPageSlots]
  std::int16_t* integers;        // scratch: [kMostQueries, the larger of that and key_width]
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
