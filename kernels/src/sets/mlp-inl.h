// The two generations' MLPs.
#pragma once

#include "sets/hadamard-inl.h"
#include "sets/rows-inl.h"

namespace needle::kernels {
namespace {

// Stored is float, or std::uint16_t for f16.
template <typename Stored>
inline const Stored* as(const void* weights) {
  return static_cast<const Stored*>(weights);
}

// z = d1 * h, padded with zeros.
template <typename Stored>
inline void enter_mlp(const MlpWeights& w, const float* h, float* z) {
  each_vector(w.d, [&, d1 = as<Stored>(w.d1)](auto at) { at.put(z, at.get(d1) * at.get(h)); });
  __builtin_memset(z + w.d, 0, (w.n - w.d) * sizeof(float));
}

template <typename Stored>
inline void hadamard_mlp_as(const MlpWeights w, const float* h, float* x, float* z) {
  const float scale = inverse_root(w.n);
  enter_mlp<Stored>(w, h, z);
  unscaled_hadamard(z, z, w.n);
  each_vector(w.n, [&](auto at) {
    const F32 inner = at.get(as<Stored>(w.d2)) * at.get(z) * scale;
    at.put(z, gated(inner, inner));
  });
  unscaled_hadamard(z, z, w.n);
  each_vector(w.d, [&](auto at) {
    at.put(x, fused(at.get(as<Stored>(w.d3)) * scale, at.get(z), at.get(x)));
  });
}

inline void hadamard_mlp(const MlpWeights& w, const float* h, float* x, float* scratch) {
  (w.is_f16 ? hadamard_mlp_as<std::uint16_t> : hadamard_mlp_as<float>)(w, h, x, scratch);
}

// out = left right, where `right` and `out` have rows of `cols` values.
struct SmallProduct {
  const float* left;
  size_t left_row_step;
  size_t left_col_step;
  const float* right;
  float* out;
  size_t rows;
  size_t depth;
  size_t cols;
};

// kFloatRows rows by two vectors of the result.
[[gnu::always_inline]] inline void multiply_patch(const SmallProduct& p, size_t row, size_t col) {
  F32 sums[kFloatRows][2] = {};
  for (size_t k = 0; k < p.depth; ++k) {
    const float* right = p.right + k * p.cols + col;
    const F32 pair[2] = {load(right), load(right + kWidth)};
    for (size_t r = 0; r < kFloatRows; ++r) {
      const F32 left = splat(p.left[(row + r) * p.left_row_step + k * p.left_col_step]);
      for (size_t c = 0; c < 2; ++c) sums[r][c] = fused(left, pair[c], sums[r][c]);
    }
  }
  for (size_t r = 0; r < kFloatRows; ++r)
    for (size_t c = 0; c < 2; ++c) store(p.out + (row + r) * p.cols + col + c * kWidth, sums[r][c]);
}

[[gnu::always_inline]] inline void multiply_small(const SmallProduct& p) {
  if (p.rows % kFloatRows == 0 && p.cols % (2 * kWidth) == 0) {
    for (size_t row = 0; row < p.rows; row += kFloatRows)
      for (size_t col = 0; col < p.cols; col += 2 * kWidth) multiply_patch(p, row, col);
    return;
  }
  for (size_t row = 0; row < p.rows; ++row) {
    each_vector(p.cols, [&](auto at) {
      F32 sum{};
      for (size_t k = 0; k < p.depth; ++k)
        sum = fused(splat(p.left[row * p.left_row_step + k * p.left_col_step]),
                    at.get(p.right + k * p.cols), sum);
      at.put(p.out + row * p.cols, sum);
    });
  }
}

// The rows of z, seen as [rows, cols], that matter. The rest of the input is zero padding, and the
// rest of the output is not read.
struct UsedRows {
  size_t in;
  size_t out;
};

// z = a^T z b. The products go in the order that leaves out the unused rows in both.
[[gnu::always_inline]] inline void sandwich(const float* a, const float* b, size_t rows,
                                            size_t cols, UsedRows used, float* z, float* spare) {
  if (used.in < rows) {
    multiply_small({z, cols, 1, b, spare, used.in, cols, cols});
    multiply_small({a, 1, rows, spare, z, used.out, used.in, cols});
  } else {
    multiply_small({a, 1, rows, z, spare, used.out, rows, cols});
    multiply_small({spare, cols, 1, b, z, used.out, cols, cols});
  }
}

[[gnu::noinline]] inline void kron(const float* a, const float* b, size_t rows, size_t cols,
                                   UsedRows used, float* z, float* spare) {
  // The published model's sizes are special-cased, so that every address is a constant offset.
  if (rows == 32 && cols == 32) return sandwich(a, b, 32, 32, used, z, spare);
  sandwich(a, b, rows, cols, used, z, spare);
}

// `scratch` holds 4 n values.
template <typename Stored>
inline void kron_stage(const MlpWeights& w, size_t stage, float* z, float* scratch) {
  float* a = scratch + w.n;
  float* b = scratch + 2 * w.n;
  widen(as<Stored>(w.left[stage]), a, w.kron_rows * w.kron_rows);
  widen(as<Stored>(w.right[stage]), b, w.kron_cols * w.kron_cols);
  const size_t patch = kFloatRows * w.kron_cols;
  const size_t filled = lesser(w.kron_rows, (w.d + patch - 1) / patch * kFloatRows);
  const UsedRows used{stage == 0 ? filled : w.kron_rows, stage == 2 ? filled : w.kron_rows};
  kron(a, b, w.kron_rows, w.kron_cols, used, z, scratch);
}

// Gathering through integer registers leaves the vector units to the loops on either side.
inline void permute(const float* in, const std::uint32_t* order, float* out, size_t n) {
#pragma GCC unroll 8
  for (size_t i = 0; i < n; ++i) store(out + i, load<std::uint32_t>(in + order[i]));
}

// Lane i takes lane (Step * kWidth + i) / kConditionRank.
template <size_t Step, size_t... Lane>
inline F32 spread(F32 vector, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(vector, vector,
                                 ((Step * kWidth + Lane) / MlpWeights::kConditionRank)...);
}

// shares = softmax(h^T cond_v)
template <typename Stored, size_t... Step>
inline void condition(const MlpWeights& w, const float* h, float* shares,
                      std::index_sequence<Step...> /*steps*/) {
  constexpr size_t kRank = sizeof...(Step);
  const auto* weights = as<Stored>(w.cond_v);
  // Laid end to end, the sums are kWidth partial rows of kRank values.
  F32 sums[kRank] = {};
  size_t row = 0;
  for (; row + kWidth <= w.d; row += kWidth) {
    const F32 some = load(h + row);
    ((sums[Step] = fused(spread<Step>(some, LaneIndices{}),
                         Whole{row * kRank + Step * kWidth}.get(weights), sums[Step])),
     ...);
  }
  float partial[kWidth][kRank];
  __builtin_memcpy(partial, sums, sizeof partial);
  each_vector(kRank, [&](auto at) {
    F32 sum{};
    for (const float* some : partial) sum += at.get(some);
    for (size_t i = row; i < w.d; ++i) sum = fused(splat(h[i]), at.get(weights + i * kRank), sum);
    at.put(shares, sum);
  });
  const float peak = shares[argmax(shares, kRank)];
  const float total = sum_exp(shares, kRank, peak);
  each_vector(kRank, [&](auto at) { at.put(shares, exp(at.get(shares) - peak) / total); });
}

template <typename Stored>
inline void kronecker_mlp_as(const MlpWeights w, const float* h, float* x, float* z) {
  constexpr size_t kRank = MlpWeights::kConditionRank;
  float* scratch = z + w.n;
  enter_mlp<Stored>(w, h, z);
  kron_stage<Stored>(w, 0, z, scratch);

  float shares[kRank];
  condition<Stored>(w, h, shares, std::make_index_sequence<kRank>{});
  permute(z, w.permutations[0], scratch, w.n);
  each_vector(w.n, [&](auto at) {
    F32 c = splat(1);
    for (size_t r = 0; r < kRank; ++r)
      c = fused(splat(shares[r]), at.get(as<Stored>(w.cond_u) + r * w.n), c);
    at.put(z, fused(at.get(as<Stored>(w.d2)) * c, at.get(scratch), at.get(as<Stored>(w.b2))));
  });
  each_vector(w.n, [&](auto at) { at.put(z, gated(at.get(z), at.get(z))); });
  kron_stage<Stored>(w, 1, z, scratch);

  permute(z, w.permutations[1], scratch, w.n);
  each_vector(w.n, [&](auto at) { at.put(z, at.get(as<Stored>(w.d3)) * at.get(scratch)); });
  kron_stage<Stored>(w, 2, z, scratch);
  each_vector(w.d,
              [&](auto at) { at.put(x, fused(at.get(as<Stored>(w.d4)), at.get(z), at.get(x))); });
}

inline void kronecker_mlp(const MlpWeights& w, const float* h, float* x, float* scratch) {
  (w.is_f16 ? kronecker_mlp_as<std::uint16_t> : kronecker_mlp_as<float>)(w, h, x, scratch);
}

}  // namespace
}  // namespace needle::kernels
