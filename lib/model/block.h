// The tokens of one pass, and the scratch that the steps of the pass hand to each other.
#pragma once

#include <cstddef>
#include <vector>

#include "needle/formats/geometry.h"
#include "needle/kernels/buffer.h"
#include "needle/model/sequence.h"

namespace needle {

// [rows, width] floats, with each row on a cache line.
class RowBuffer {
 public:
  RowBuffer(std::size_t rows, std::size_t width)
      // The extra line keeps rows from sharing their cache sets.
      : stride_(kernels::round_up(width, kLine) | kLine), values_(rows * stride_) {}

  float* operator[](std::size_t row) { return &values_[row * stride_]; }
  std::size_t stride() const { return stride_; }

 private:
  static constexpr std::size_t kLine = kernels::kCacheLine / sizeof(float);

  std::size_t stride_;
  kernels::Buffer<float> values_;
};

struct RowRange {
  std::size_t first;
  std::size_t end;

  // The index-th of `parts` near-equal parts.
  RowRange part(std::size_t index, std::size_t parts) const {
    return {first + size() * index / parts, first + size() * (index + 1) / parts};
  }
  std::size_t size() const { return end - first; }
};

// Where the attention's four projections start in a row.
struct ProjectionOffsets {
  explicit ProjectionOffsets(const Geometry& g)
      : k(g.heads * g.qk_dim),
        v(k + g.kv_heads * g.qk_dim),
        gate(v + g.kv_heads * g.v_dim),
        end(gate + g.heads * g.v_dim) {}

  std::size_t k, v, gate, end;  // q is at 0
};

struct Block {
  struct Row {
    Sequence* sequence;  // which already lists the token
    std::size_t position;
  };

  std::vector<Row> rows;
  std::vector<RowRange> runs;  // the rows of each sequence
};

}  // namespace needle
