// Sets up the operands of the integer kernels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "needle/kernels/buffer.h"
#include "needle/kernels/cq.h"
#include "needle/kernels/kernel_set.h"

namespace needle::kernels {

// levels[i] is close to step * values[i].
struct IntegerLevels {
  std::array<int, 16> values{};
  float step = 0;
};

// The integers within `limit` of 0 that fit best, or smaller ones (see kMostSignLevel) if they fit
// well enough. The published 2-bit levels are within 0.2% of (-10, -3, 3, 10), which is a third of
// the error from rounding the inputs.
IntegerLevels fit_levels(const Levels& levels, int limit);

constexpr bool is_looked_up(Coding coding) {
  return coding == Coding::signs || coding == Coding::wide_signs;
}

// A CQ matrix as one set's `multiply` reads it.
//
// A weight takes two bits if its code is ternary, 1-bit or 2-bit, in groups of 128 or more. A set
// that looks products up also needs the levels to be (+-a +-b) / 2. Any other weight takes four.
class PackedWeights {
 public:
  // Only chooses the layout. `levels` are fitted to the set's limit.
  PackedWeights(const CqMatrix& source, const IntegerLevels& levels, const KernelSet& set);

  // A multiple of a cache line.
  std::size_t bytes() const { return bytes_; }

  // Copies the source to `memory`, which has bytes() and starts on a cache line. The source's bytes
  // are not read again.
  void repack(std::uint8_t* memory);

  const PackedMatrix& matrix() const { return matrix_; }

  // What expand_row() gives for the source. `out` holds its padded_cols().
  void expand_row(std::size_t row, std::span<float> out) const;

 private:
  std::size_t code_bits() const { return matrix_.coding == Coding::four_bits ? 4 : 2; }
  void widen_rows(std::size_t first, std::size_t count, std::uint8_t* out) const;

  CqMatrix source_;
  std::size_t lanes_;      // across a tile
  std::size_t blocks_;     // in a row
  std::size_t row_bytes_;  // of codes
  std::size_t tile_rows_;
  std::size_t bytes_;
  // Signs number the levels from the lowest up. This is the source's code for each such number.
  std::array<std::uint8_t, 4> source_codes_{0, 1, 2, 3};
  PackedMatrix matrix_{};
};

// What the matrices that an input will meet read it as.
struct InputForms {
  bool values = false;
  bool tables = false;

  void add(const PackedMatrix& matrix) { (is_looked_up(matrix.coding) ? tables : values) = true; }
  bool operator==(const InputForms&) const = default;
};

// Memory for `capacity` quantised rows of up to `most_cols` values.
class QuantizedBuffer {
 public:
  QuantizedBuffer(std::size_t capacity, std::size_t most_cols, std::size_t group);

  // The memory, seen as `count` rows of `cols` values.
  QuantizedRows rows(std::size_t count, std::size_t cols, InputForms forms);

  // The longest row with its padding, which is the scratch that `quantize` needs.
  std::size_t max_padded_cols() const { return values_.size() / capacity_; }

 private:
  std::size_t capacity_;
  std::size_t group_;
  Buffer<std::int16_t> values_;  // most sets use a byte for each, and never touch the rest
  Buffer<float> scales_;
  Buffer<std::int32_t> sums_;
  Buffer<SignTable> tables_;
  Buffer<float> table_scales_;
};

// `qk_dim` is even.
PageLayout page_layout(std::size_t qk_dim, std::size_t v_dim);

}  // namespace needle::kernels
