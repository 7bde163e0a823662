// Attention over int8 pages. Queries and softmax weights are rounded to 16 bits: with 8, one sharp
// peak would round a long tail of small weights to nothing.
//
// Beyond what vector-inl.h lists, the set defines:
//   kRun                          how many neighbours a lane multiplies and adds up: see PageLayout
//   Runs, load_runs(p)            a run of int8 for each lane
//   store_factors(p, v)           each lane in 16 bits, in whatever form dot_run takes them
//   RunSums, dot_run(sums, a, p)  sums + each lane's run times the run of factors at p
//   finish(sums)                  those sums as an I32
//   kSweepSums                    how many RunSums fit in registers
//   kSweepUnroll                  how many steps of a sweep may be unrolled without spilling them
#pragma once

#include "sets/vector-inl.h"

namespace needle::kernels {
namespace {

constexpr float kQueryLimit = 16383;   // 1024 products with a key fit in 32 bits
constexpr float kWeightLimit = 32639;  // and kPositionsPerSum with a value; it is 127 * 256 + 127
constexpr size_t kPositionsPerSum = 512;

constexpr size_t kSweepQueries = lesser(kSweepSums / 2, AttentionTask::kMostQueries);
constexpr size_t kGatherUnroll = lesser(kSweepUnroll, 2);

// Runs of int8 times runs of 16-bit factors, for Queries queries and Vectors vectors of lanes.
template <size_t Queries, size_t Vectors>
struct RunProducts {
  RunSums sums[Queries][Vectors] = {};

  // Adds the products with one run from each query's row of `factors`, and prefetches the bytes
  // that lie `ahead` further on.
  [[gnu::always_inline]] void add(const std::uint8_t* bytes, std::ptrdiff_t ahead,
                                  const std::int16_t* factors, size_t factor_stride) {
    for (size_t line = 0; line < Vectors * kWidth * kRun; line += 64)
      fetch_for_later(bytes + ahead + line);
    Runs runs[Vectors];
    for (size_t v = 0; v < Vectors; ++v) runs[v] = load_runs(bytes + v * kWidth * kRun);
#pragma GCC unroll 8
    for (size_t q = 0; q < Queries; ++q)
      for (size_t v = 0; v < Vectors; ++v)
        sums[q][v] = dot_run(sums[q][v], runs[v], factors + q * factor_stride);
  }
};

// One pass over the pages, for Queries queries. A slot that a query does not see adds exactly 0 to
// each of its sums, so its result does not depend on which queries share the pass.
template <size_t Queries>
class Sweep {
 public:
  Sweep(const PageLayout& layout, const AttentionTask& task, const Query* queries)
      : layout_(layout),
        task_(task),
        queries_(queries),
        ahead_(static_cast<std::ptrdiff_t>(task.next_offset - task.head_offset)),
        upcoming_(task.upcoming) {}

  void run() {
    round_queries();
    score();
    weigh();
    size_t dim = 0;
    for (; dim + kValueVectors * kWidth <= layout_.v_dim; dim += kValueVectors * kWidth)
      gather<kValueVectors>(dim);
    for (; dim < layout_.v_dim; dim += kWidth) gather<1>(dim);
  }

 private:
  static constexpr size_t kValueVectors = 4 * Queries <= kSweepSums ? 4 : 2;
  static constexpr size_t kKeyVectors = kValueVectors * kWidth <= kPageSlots ? kValueVectors : 2;

  const std::uint8_t* head(size_t page) const {
    return task_.pages[page].bytes + task_.head_offset;
  }

  // Scores and weights are [pages, Queries, kPageSlots]. Rounded queries are [stretches, Queries,
  // kStretch], and use the buffer that the weights later overwrite. In these layouts the strides
  // are constants, which saves registers.
  static constexpr size_t kStretch = 16;
  static size_t place(size_t page, size_t q, size_t slot) {
    return (page * Queries + q) * kPageSlots + slot;
  }

  // The loops that arithmetic bounds use their spare time to fetch weights, which memory bounds.
  [[gnu::always_inline]] void fetch_upcoming(size_t lines) {
    for (size_t i = 0; i < lines; ++i) fetch_for_later(upcoming_ + 64 * i);
    upcoming_ += 64 * lines;
  }

  // A slot that is not visible may hold anything, NaN included.
  static F32 where(std::uint32_t visible, size_t slot, F32 value, float otherwise) {
    const I32 lane_bits = (I32{} + 1) << kLaneNumbers;
    return (lane_bits & static_cast<int>(visible >> slot)) != 0 ? value : splat(otherwise);
  }

  void round_queries() {
    const size_t n = layout_.qk_dim;
    float largest[Queries];
    for (size_t q = 0; q < Queries; ++q) largest[q] = largest_magnitude(queries_[q].values, n);
    const float step = inverse_root(n) / kQueryLimit;
    for (size_t q = 0; q < Queries; ++q) {
      const F32 factor = rounding_factor(largest[q], kQueryLimit);
      const float* values = queries_[q].values;
      for (size_t i = 0; i < layout_.key_width; i += kWidth) {
        const F32 some =
            i + kWidth <= n ? load(values + i) : load_part(values + lesser(i, n), n - lesser(i, n));
        const size_t stretch = i / kStretch * Queries + q;
        store_factors(task_.integers + stretch * kStretch + i % kStretch,
                      round_product(some, factor));
      }
      scales_[q] = largest[q] * step;
      peaks_[q] = splat(kLowest);
    }
  }

  [[gnu::noinline]] void score() {
    for (size_t page = 0; page < task_.page_count; ++page) {
      const std::uint8_t* part = head(page);
      for (size_t line = layout_.key_scales; line < layout_.values; line += 64)
        fetch_for_later(part + ahead_ + line);
      for (size_t first = 0; first < kPageSlots; first += kKeyVectors * kWidth)
        score_slots(page, first);
    }
  }

  [[gnu::always_inline]] void score_slots(size_t page, size_t first) {
    RunProducts<Queries, kKeyVectors> products;
    const std::uint8_t* keys = head(page) + kRun * first;
    const std::int16_t* factors = task_.integers;
    size_t stretches = layout_.key_width / kStretch;
    do {
#pragma GCC unroll kSweepUnroll
      for (size_t i = 0; i < kStretch; i += kRun)
        products.add(keys + i * kPageSlots, ahead_, factors + i, kStretch);
      if constexpr (Queries > 2) fetch_upcoming(kKeyVectors * kWidth / 4);
      keys += kStretch * kPageSlots;
      factors += kStretch * Queries;
    } while (--stretches > 0);

    const std::uint8_t* key_scales = head(page) + layout_.key_scales;
    float* scores = task_.scores + place(page, 0, 0);
#pragma GCC unroll 8
    for (size_t q = 0; q < Queries; ++q) {
      const std::uint32_t visible = queries_[q].visible[page];
#pragma GCC unroll 4
      for (size_t v = 0; v < kKeyVectors; ++v) {
        const size_t slot = first + v * kWidth;
        F32 score =
            to_floats(finish(products.sums[q][v])) * load(key_scales + slot * sizeof(float));
        if (visible != UINT32_MAX) [[unlikely]]
          score = where(visible, slot, score, kLowest);
        peaks_[q] = larger(peaks_[q], score);
        store(scores + place(0, q, slot), score);
      }
    }
  }

  // Turns scores into integer weights, with the values' scales folded in.
  [[gnu::noinline]] void weigh() {
    float peaks[Queries];
    F32 totals[Queries];
    F32 heaviest[Queries];
    for (size_t q = 0; q < Queries; ++q) peaks[q] = largest_of(peaks_[q]);
    for (size_t q = 0; q < Queries; ++q) exponentiate(q, peaks[q], totals[q], heaviest[q]);
    F32 factors[Queries];
    for (size_t q = 0; q < Queries; ++q) {
      const float largest = largest_of(heaviest[q]);
      factors[q] = rounding_factor(largest, kWeightLimit);
      scales_[q] = largest / (kWeightLimit * sum_of(totals[q]));
    }
    const float* weights = task_.scores;
    std::int16_t* integers = task_.integers;
    for (size_t page = 0; page < task_.page_count; ++page)
      for (size_t q = 0; q < Queries; ++q)
        for (size_t i = place(page, q, 0); i < place(page, q, kPageSlots); i += kWidth)
          store_factors(integers + i, round_product(load(weights + i), factors[q]));
  }

  [[gnu::always_inline]] void exponentiate(size_t q, float peak, F32& total_out,
                                           F32& heaviest_out) {
    const F32 scale = splat(scales_[q] * kLog2E);
    F32 total{};
    F32 heaviest{};
    for (size_t page = 0; page < task_.page_count; ++page) {
      const std::uint32_t visible = queries_[q].visible[page];
      const std::uint8_t* value_scales = head(page) + layout_.value_scales;
      float* scores = task_.scores + place(page, q, 0);
      fetch_upcoming(4);
      for (size_t slot = 0; slot < kPageSlots; slot += kWidth) {
        F32 share = rough_exp2((load(scores + slot) - peak) * scale);
        F32 weight = share * load(value_scales + slot * sizeof(float));
        if (visible != UINT32_MAX) [[unlikely]] {
          share = where(visible, slot, share, 0);
          weight = where(visible, slot, weight, 0);
        }
        total += share;
        heaviest = larger(heaviest, weight);
        store(scores + slot, weight);
      }
    }
    total_out = total;
    heaviest_out = heaviest;
  }

  // Within 5e-6 of 2^x, relatively, for x up to 0. The floor is far below the weights' rounding,
  // and keeps products clear of slow subnormals.
  static F32 rough_exp2(F32 x) {
    x = larger(in_place(splat(-60)), x);
    const F32 exponent = x + (kRounder + 127);
    const F32 r = x - (exponent - (kRounder + 127));
    F32 series = splat(0.0095828558F);
    series = fused(series, r, splat(0.0559064677F));
    series = fused(series, r, splat(0.240240988F));
    series = fused(series, r, splat(0.693124189F));
    return fused(series, r, splat(1)) * from_bits(bits_of(exponent) << 23);
  }

  // The weighted sums of the values, in Vectors * kWidth dimensions from `dim`.
  template <size_t Vectors>
  [[gnu::noinline]] void gather(size_t dim) const {
    const size_t stride = kRun * layout_.value_width;
    for (size_t page = 0; page < task_.page_count;) {
      const bool is_first = page == 0;
      const size_t end = (task_.pages[page].first / kPositionsPerSum + 1) * kPositionsPerSum;
      RunProducts<Queries, Vectors> products;
      do {
        const std::uint8_t* values = head(page) + layout_.values + kRun * dim;
        const std::int16_t* factors = task_.integers + place(page, 0, 0);
#pragma GCC unroll kGatherUnroll
        for (size_t slot = 0; slot < kPageSlots; slot += kRun, values += stride)
          products.add(values, ahead_, factors + slot, kPageSlots);
      } while (++page < task_.page_count && task_.pages[page].first < end);

#pragma GCC unroll 8
      for (size_t q = 0; q < Queries; ++q) {
        float* const out = queries_[q].out;
        const F32 scale = splat(scales_[q]);
        const auto add = [&](auto at, RunSums sums) {
          const F32 sum = to_floats(finish(sums)) * scale;
          at.put(out, is_first ? sum : sum + at.get(out));
        };
        if constexpr (Vectors == 1) {
          add(Part{dim, lesser(kWidth, layout_.v_dim - dim)}, products.sums[q][0]);
        } else {
#pragma GCC unroll 4
          for (size_t v = 0; v < Vectors; ++v) add(Whole{dim + v * kWidth}, products.sums[q][v]);
        }
      }
    }
  }

  F32 peaks_[Queries];
  float scales_[Queries];  // dequantises the query, and later the weights
  const PageLayout layout_;
  const AttentionTask task_;
  const Query* const queries_;
  const std::ptrdiff_t ahead_;
  const std::uint8_t* upcoming_;
};

template <size_t Queries = kSweepQueries>
inline void attend_from(const PageLayout& layout, const AttentionTask& task, size_t q) {
  for (; q + Queries <= task.query_count; q += Queries)
    Sweep<Queries>(layout, task, task.queries + q).run();
  if constexpr (Queries > 1) attend_from<(Queries > 2 ? Queries - 2 : 1)>(layout, task, q);
}

inline void attend(const PageLayout& layout, const AttentionTask& task) {
  attend_from(layout, task, 0);
}

}  // namespace
}  // namespace needle::kernels
