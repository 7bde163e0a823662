// The two generations' MLPs.
#pragma once

#include "needle/kernels/sets/hadamard-inl.h"
#include "needle/kernels/sets/rows-inl.h"

namespace needle::kernels {
namespace {

// z = d1 * h, padded with zeros.
inline void enter_mlp(const MlpWeights& w, const float* h, float* z) {
  each_vector(w.d, [&, d1 = w.d1](auto at) { at.put(z, at.get(d1) * at.get(h)); });
  __builtin_memset(z + w.d, 0, (w.n - w.d) * sizeof(float));
}

inline void hadamard_mlp(const MlpWeights& weights, const float* h, float* x, float* z) {
  const MlpWeights w = weights;
  const float scale = inverse_root(w.n);
  enter_mlp(w, h, z);
  unscaled_hadamard(z, z, w.n);
  each_vector(w.n, [&](auto at) {
    const F32 inner = at.get(w.d2) * at.get(z) * scale;
    at.put(z, gated(inner, inner));
  });
  unscaled_hadamard(z, z, w.n);
  each_vector(w.d, [&](auto at) { at.put(x, fused(at.get(w.d3) * scale, at.get(z), at.get(x))); });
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

// z = a^T z b, with z seen as [rows, cols].
[[gnu::always_inline]] inline void sandwich(const float* a, const float* b, size_t rows,
                                            size_t cols, float* z, float* spare) {
  multiply_small({a, 1, rows, z, spare, rows, rows, cols});
  multiply_small({spare, cols, 1, b, z, rows, cols, cols});
}

[[gnu::noinline]] inline void kron(const MlpWeights& w, size_t stage, float* z, float* spare) {
  // Constant sides, the published model's, let every address be a fixed offset.
  if (w.kron_rows == 32 && w.kron_cols == 32)
    return sandwich(w.left[stage], w.right[stage], 32, 32, z, spare);
  sandwich(w.left[stage], w.right[stage], w.kron_rows, w.kron_cols, z, spare);
}

inline void permute(const float* in, const std::uint32_t* order, float* out, size_t n) {
#pragma GCC unroll 8
  for (size_t i = 0; i < n; ++i) out[i] = in[order[i]];
}

// shares = softmax(cond_v h)
inline void condition(const MlpWeights& w, const float* h, float* shares) {
  constexpr size_t kRank = MlpWeights::kConditionRank;
  F32 sums[kRank] = {};
  each_vector(w.d, [&](auto at) {
    for (size_t r = 0; r < kRank; ++r)
      sums[r] = fused(at.get(h), at.get(w.cond_v + r * w.d), sums[r]);
  });
  float peak = kLowest;
  for (size_t r = 0; r < kRank; ++r) {
    shares[r] = sum_of(sums[r]);
    if (shares[r] > peak) peak = shares[r];
  }
  const float total = sum_exp(shares, kRank, peak);
  each_vector(kRank, [&](auto at) { at.put(shares, exp(at.get(shares) - peak) / total); });
}

inline void kronecker_mlp(const MlpWeights& weights, const float* h, float* x, float* scratch) {
  const MlpWeights w = weights;
  float* z = scratch;
  float* moved = scratch + w.n;
  float* spare = scratch + 2 * w.n;
  float shares[MlpWeights::kConditionRank];
  condition(w, h, shares);

  enter_mlp(w, h, z);
  kron(w, 0, z, spare);
  permute(z, w.permutations[0], moved, w.n);
  each_vector(w.n, [&](auto at) {
    F32 c = splat(1);
    for (size_t r = 0; r < MlpWeights::kConditionRank; ++r)
      c = fused(splat(shares[r]), at.get(w.cond_u + r * w.n), c);
    const F32 inner = fused(at.get(w.d2) * c, at.get(moved), at.get(w.b2));
    at.put(z, gated(inner, inner));
  });
  kron(w, 1, z, spare);
  permute(z, w.permutations[1], moved, w.n);
  each_vector(w.n, [&](auto at) { at.put(z, at.get(w.d3) * at.get(moved)); });
  kron(w, 2, z, spare);
  each_vector(w.d, [&](auto at) { at.put(x, fused(at.get(w.d4), at.get(z), at.get(x))); });
}

}  // namespace
}  // namespace needle::kernels
