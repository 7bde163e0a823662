// Attention over int8 pages. Queries and softmax weights are rounded to 16 bits: with 8, one sharp
// peak would round a long tail of small weights to nothing.
//
// Beyond what vector-inl.h lists, the set defines:
//   Pairs, load_pairs(p)          two int8 for each lane, widened
//   PairSums, dot2(sums, a, p)    sums + each lane's pair times the two int16 at p
//   finish(sums)                  those sums as an I32
//   store_int16(p, v)             the low half of each lane
//   kSweepQueries                 the queries whose sums fit in registers
#pragma once

#include "needle/kernels/sets/vector-inl.h"

namespace needle::kernels {
namespace {

constexpr float kQueryLimit = 16383;   // 1024 products with a key fit in 32 bits
constexpr float kWeightLimit = 32767;  // and those of kPagesPerSum pages with a value
constexpr size_t kPagesPerSum = 16;

// A block of int8 pairs, [steps, stride / 2, 2], times rows of int16, [Queries, factor_stride].
template <size_t Queries, size_t Vectors>
struct PairProducts {
  PairSums sums[Queries][Vectors] = {};

  // `ahead` is the block that comes next, which is fetched meanwhile.
  [[gnu::always_inline]] void add(const std::uint8_t* block, const std::uint8_t* ahead,
                                  size_t stride, size_t steps, const std::int16_t* factors,
                                  size_t factor_stride) {
    size_t step = 0;
    do {
      for (size_t line = 0; line < Vectors * kWidth * 2; line += 64)
        __builtin_prefetch(ahead + step * stride + line);
#pragma GCC unroll 4
      for (size_t v = 0; v < Vectors; ++v) {
        const Pairs pairs = load_pairs(block + step * stride + v * kWidth * 2);
#pragma GCC unroll 6
        for (size_t q = 0; q < Queries; ++q)
          sums[q][v] = dot2(sums[q][v], pairs, factors + q * factor_stride + 2 * step);
      }
    } while (++step < steps);
  }
};

// `Queries` queries' pass over the visible pages.
template <size_t Queries>
class Sweep {
 public:
  Sweep(const PageLayout& layout, const AttentionTask& task)
      : layout_(layout), task_(task), slots_(task.page_count * kPageSlots) {}

  void run(const float* queries, float* out) {
    for (size_t q = 0; q < Queries; ++q) round_query(q, queries + q * layout_.qk_dim);
    score();
    for (size_t q = 0; q < Queries; ++q) weigh(q);
    size_t dim = 0;
    for (; dim + 4 * kWidth <= layout_.v_dim; dim += 4 * kWidth) gather<4>(dim, out);
    for (; dim < layout_.v_dim; dim += kWidth) gather<1>(dim, out);
  }

 private:
  const std::uint8_t* head(size_t page) const { return task_.pages[page].page + task_.head_offset; }
  std::int16_t* weights() const { return task_.integers + Queries * layout_.qk_dim; }

  // A slot that is not visible may hold anything, NaN included.
  F32 where_visible(size_t page, size_t slot, F32 value, float otherwise) const {
    const std::uint32_t slots = task_.pages[page].slots;
    if (slots == UINT32_MAX) return value;
    const I32 bits = (I32{} + static_cast<int>(slots >> slot)) >> kLaneNumbers & 1;
    return bits != 0 ? value : splat(otherwise);
  }

  // A last vector spills into the next query or the weights, which are both written later.
  void round_query(size_t q, const float* query) {
    const size_t n = layout_.qk_dim;
    const float largest = largest_magnitude(query, n);
    const F32 factor = rounding_factor(largest, kQueryLimit);
    std::int16_t* integers = task_.integers + q * n;
    each_vector(n, [&](auto at) {
      store_int16(integers + at.index, round_product(at.get(query), factor));
    });
    scales_[q] = largest / (kQueryLimit * __builtin_sqrtf(static_cast<float>(n)));
  }

  void score() {
    constexpr size_t kVectors = kWidth == 16 ? 2 : 4;
    for (F32& peak : peaks_) peak = splat(kLowest);
    for (size_t page = 0; page < task_.page_count; ++page) {
      const std::uint8_t* keys = head(page);
      const std::uint8_t* ahead =
          page + 1 < task_.page_count ? head(page + 1) : head(0) + layout_.values;
      for (size_t line = layout_.key_scales; line < layout_.values; line += 64)
        __builtin_prefetch(keys + line);
      for (size_t first = 0; first < kPageSlots; first += kVectors * kWidth) {
        PairProducts<Queries, kVectors> products;
        products.add(keys + 2 * first, ahead, 2 * kPageSlots, layout_.key_pairs, task_.integers,
                     layout_.qk_dim);
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v) {
          const size_t slot = first + v * kWidth;
          const F32 key_scales = load(keys + layout_.key_scales + slot * sizeof(float));
#pragma GCC unroll 6
          for (size_t q = 0; q < Queries; ++q) {
            const F32 scaled = to_floats(finish(products.sums[q][v])) * key_scales * scales_[q];
            const F32 scores = where_visible(page, slot, scaled, kLowest);
            peaks_[q] = larger(peaks_[q], scores);
            store(task_.scores + q * slots_ + page * kPageSlots + slot, scores);
          }
        }
      }
    }
  }

  // Turns a query's scores into integer weights, with the values' scales folded in.
  void weigh(size_t q) {
    float* scores = task_.scores + q * slots_;
    const float peak = largest_of(peaks_[q]);
    F32 total{};
    F32 heaviest{};
    for (size_t page = 0; page < task_.page_count; ++page) {
      const std::uint8_t* value_scales = head(page) + layout_.value_scales;
      for (size_t slot = 0; slot < kPageSlots; slot += kWidth) {
        float* place = scores + page * kPageSlots + slot;
        // The floor is far below the rounding, and keeps the product clear of slow subnormals.
        const F32 share = exp(larger(splat(-40), load(place) - peak));
        const F32 weight =
            share * where_visible(page, slot, load(value_scales + slot * sizeof(float)), 0);
        total += share;
        heaviest = larger(heaviest, weight);
        store(place, weight);
      }
    }
    const float largest = largest_of(heaviest);
    const F32 factor = rounding_factor(largest, kWeightLimit);
    std::int16_t* integers = weights() + q * slots_;
    for (size_t i = 0; i < slots_; i += kWidth)
      store_int16(integers + i, round_product(load(scores + i), factor));
    scales_[q] = largest / (kWeightLimit * sum_of(total));
  }

  // The weighted sum of the values, in Vectors * kWidth dimensions from `dim`.
  template <size_t Vectors>
  void gather(size_t dim, float* out) const {
    const size_t offset = layout_.values + 2 * dim;
    for (size_t first = 0; first < task_.page_count; first += kPagesPerSum) {
      PairProducts<Queries, Vectors> products;
      for (size_t page = first; page < lesser(first + kPagesPerSum, task_.page_count); ++page)
        products.add(head(page) + offset, head(lesser(page + 1, task_.page_count - 1)) + offset,
                     2 * layout_.value_width, kPageSlots / 2, weights() + page * kPageSlots,
                     slots_);
#pragma GCC unroll 6
      for (size_t q = 0; q < Queries; ++q) {
#pragma GCC unroll 4
        for (size_t v = 0; v < Vectors; ++v) {
          const Part at{q * layout_.v_dim + dim + v * kWidth,
                        Vectors > 1 ? kWidth : lesser(kWidth, layout_.v_dim - dim)};
          const F32 sum = to_floats(finish(products.sums[q][v])) * scales_[q];
          at.put(out, first == 0 ? sum : sum + at.get(out));
        }
      }
    }
  }

  F32 peaks_[Queries];
  float scales_[Queries];  // what the integer 1 is worth: in the query, and later in the weights
  const PageLayout layout_;
  const AttentionTask task_;
  const size_t slots_;
};

template <size_t Queries = kSweepQueries>
inline void attend_from(const PageLayout& layout, const AttentionTask& task, size_t q) {
  static_assert(Queries <= AttentionTask::kSweep);
  for (; q + Queries <= task.query_count; q += Queries)
    Sweep<Queries>(layout, task).run(task.queries + q * layout.qk_dim, task.out + q * layout.v_dim);
  if constexpr (Queries > 1) attend_from<(Queries + 1) / 2>(layout, task, q);
}

inline void attend(const PageLayout& layout, const AttentionTask& task) {
  attend_from(layout, task, 0);
}

}  // namespace
}  // namespace needle::kernels
