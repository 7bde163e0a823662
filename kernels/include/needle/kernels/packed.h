// Sets up the operands of the integer kernels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "needle/kernels/buffer.h"
#include "needle/kernels/cq.h"
#include "needle/kernels/kernel_set.h"

namespace needle::kernels {

// levels[i] is close to step * values[i].
struct IntegerLevels {
  std::array<int, 16> values{};
  float step = 0;
};

// The integers within `limit` of 0 that fit best, or smaller ones (see kNarrowLevel) if they fit
// well enough. The published 2-bit levels are within 0.2% of (-10, -3, 3, 10), which is a third of
// the error from rounding the inputs.
IntegerLevels fit_levels(const Levels& levels, int limit);

// A CQ matrix as `multiply` reads it. With 2 or 4 bits and groups of 32 bytes or more, that is the
// file's own layout. Anything else is copied once, with wider codes or padded groups. A set that
// reads bit planes gets those too, if the levels allow it.
class PackedWeights {
 public:
  // `levels` are fitted to the set's limit.
  PackedWeights(const CqMatrix& source, const IntegerLevels& levels, const KernelSet& set);
  PackedWeights(PackedWeights&&) = default;
  PackedWeights& operator=(PackedWeights&&) = default;

  const PackedMatrix& matrix() const { return matrix_; }

 private:
  void copy_widened(const CqMatrix& source);
  void copy_as_planes();

  PackedMatrix matrix_{};
  Buffer<std::uint8_t> copy_;
  Buffer<BitPlanes> planes_;
};

// Memory for `capacity` quantised rows of up to `most_cols` values.
class QuantizedBuffer {
 public:
  QuantizedBuffer(std::size_t capacity, std::size_t most_cols, std::size_t group);

  // The memory, seen as `count` rows of `cols` values.
  QuantizedRows rows(std::size_t count, std::size_t cols, bool for_narrow_levels = true);

  // The longest row with its padding, which is the scratch that `quantize` needs.
  std::size_t max_padded_cols() const { return values_.size() / capacity_; }

 private:
  std::size_t capacity_;
  std::size_t group_;
  Buffer<std::int8_t> values_;
  Buffer<float> scales_;
  Buffer<std::int32_t> sums_;
  Buffer<std::int16_t> paired_;
  Buffer<SubsetSums> subset_sums_;
};

// `qk_dim` is even.
PageLayout page_layout(std::size_t qk_dim, std::size_t v_dim);

}  // namespace needle::kernels
