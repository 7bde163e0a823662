// The tokens that one thread takes through the whole network.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "needle/formats/geometry.h"
#include "needle/kernels/buffer.h"
#include "needle/kernels/thread_team.h"
#include "needle/model/sequence.h"

namespace needle::model {

// [rows, width] floats, with each row on a cache line.
class RowBuffer {
 public:
  RowBuffer(std::size_t rows, std::size_t width)
      // An odd number of lines keeps rows from sharing their cache sets.
      : stride_(kernels::round_up(width, kLine) | kLine), values_(rows * stride_) {}

  float* operator[](std::size_t row) { return &values_[row * stride_]; }
  std::size_t stride() const { return stride_; }

 private:
  static constexpr std::size_t kLine = kernels::kCacheLine / sizeof(float);

  std::size_t stride_;
  kernels::Buffer<float> values_;
};

struct IndexRange {
  std::size_t first;
  std::size_t end;

  // The index-th of `parts` near-equal parts.
  IndexRange part(std::size_t index, std::size_t parts) const {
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

struct Row {
  Sequence* sequence;  // which already lists the token
  std::size_t position;
  float* output;  // [d], for the state that gives its logits; null if they are not wanted
};

// Tiles of one sequence run side by side, each a little behind the one before. They never share a
// page of the cache, and take turns at whatever else a sequence carries from token to token. So
// only keys and values pass between cores.
struct Tile {
  static constexpr std::size_t kMostRows = kernels::kPageSlots;

  struct alignas(kernels::kCacheLine) Progress {
    std::atomic<std::size_t> turns{0};
  };

  std::span<const Row> rows;
  Progress* progress = nullptr;
  const Progress* earlier = nullptr;  // of the tile before, if this one continues its sequence
  kernels::ThreadTeam* team =
      nullptr;  // if this is the pass's only tile, and so may share its work

  // Every tile takes the same turns, in the same order.
  template <typename Body>
  void in_turn(const Body& body) const {
    const std::size_t taken = progress->turns.load(std::memory_order_relaxed);
    if (earlier != nullptr) kernels::wait_until_above(earlier->turns, taken);
    body();
    progress->turns.store(taken + 1, std::memory_order_release);
  }

  std::size_t threads() const { return team != nullptr ? team->size() : 1; }

  // Calls body(task, thread) for each task, with `thread` below threads().
  template <typename Body>
  void share(std::size_t tasks, const Body& body) const {
    if (team != nullptr) return team->run(tasks, body);
    for (std::size_t task = 0; task < tasks; ++task) body(task, std::size_t{0});
  }
};

}  // namespace needle::model
