// A tile is a few tokens that go through the whole network together.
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
      // With an odd number of lines in a row, rows do not compete for the same sets of the CPU
      // cache.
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

// One token of a forward pass.
struct Row {
  Sequence* sequence;  // whose tokens() already include it
  std::size_t position;
  float* output;  // [d], for the state that gives its logits; null if they are not wanted
};

// How many of its in_order() steps a tile has finished.
struct alignas(kernels::kCacheLine) TileProgress {
  std::atomic<std::size_t> ordered_steps{0};
};

// A pass uses its threads in one of two ways. With several tiles, as for a prompt, each thread
// takes whole tiles, and those of one sequence run as a pipeline: see in_order(). With one tile, as
// in a decode step, the threads split each large step among them: see parallel_for().
struct Tile {
  static constexpr std::size_t kMostRows = kernels::kPageSlots;

  std::span<const Row> rows;
  TileProgress* progress = nullptr;
  const TileProgress* earlier = nullptr;  // of the tile before, if this one continues its sequence
  kernels::ThreadTeam* team = nullptr;    // set if this is the only tile of the pass

  // Runs a step that updates a sequence's state, once the tile before has run the same step. Steps
  // are matched by counting, so every tile must make the same calls.
  template <typename Body>
  void in_order(const Body& body) const {
    const std::size_t done = progress->ordered_steps.load(std::memory_order_relaxed);
    if (earlier != nullptr) kernels::wait_until_above(earlier->ordered_steps, done);
    body();
    progress->ordered_steps.store(done + 1, std::memory_order_release);
  }

  std::size_t threads() const { return team != nullptr ? team->size() : 1; }

  // Calls body(task, thread) for each task, with `thread` below threads().
  template <typename Body>
  void parallel_for(std::size_t tasks, const Body& body) const {
    if (team != nullptr) return team->run(tasks, body);
    for (std::size_t task = 0; task < tasks; ++task) body(task, std::size_t{0});
  }
};

}  // namespace needle::model
