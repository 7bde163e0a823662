// Each set's float kernels, against their formulas in double precision.
#include <bit>
#include <numeric>

#include "needle/kernels/half.h"
#include "support.h"
#include "support/catch.h"

namespace needle::kernels::test {
namespace {

constexpr double kTolerance = 2e-6;

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

template <typename Formula>
Doubles tabulate(std::size_t count, Formula formula) {
  Doubles values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = formula(i);
  return values;
}

template <typename Term>
double sum_over(std::size_t count, Term term) {
  const Doubles terms = tabulate(count, term);
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}

double unit_scale_of(const float* x, std::size_t n) {
  return 1 / std::sqrt(sum_over(n, [&](std::size_t i) { return double{x[i]} * x[i]; }) /
                           static_cast<double>(n) +
                       1e-6);
}

Doubles hadamard_of(const Doubles& x) {
  return tabulate(x.size(), [&](std::size_t i) {
    return sum_over(x.size(),
                    [&](std::size_t j) { return std::popcount(i & j) % 2 == 0 ? x[j] : -x[j]; }) /
           std::sqrt(x.size());
  });
}

TEST_CASE("kernels on a row") {
  const KernelSet& set = *GENERATE(from_range(usable_kernels()));
  const std::size_t n = GENERATE(1, 3, 8, 20, 64, 75, 515);
  CAPTURE(set.name, n);
  std::mt19937 random(7);
  const Floats a = random_floats(random, n);
  const Floats b = random_floats(random, n, 40);  // wide enough to pass exp's range
  Floats out = b;

  set.scale_add(out.data(), 0.5F, a.data(), -3, n);
  CHECK(relative_error(out, tabulate(n, [&](std::size_t i) { return 0.5 * b[i] - 3.0 * a[i]; })) <
        kTolerance);
  set.norm(b.data(), a.data(), out.data(), n);
  CHECK(relative_error(out, tabulate(n, [&](std::size_t i) {
                         return unit_scale_of(b.data(), n) * a[i] * b[i];
                       })) < kTolerance);
  out = b;
  set.gate(out.data(), a.data(), n);
  CHECK(relative_error(out, tabulate(n, [&](std::size_t i) { return a[i] * logistic(b[i]); })) <
        kTolerance);

  const Floats taps = random_floats(random, 2 * n + 1);
  const float* inputs[] = {a.data(), b.data()};
  set.convolve(taps.data(), n + 1, inputs, 2, out.data(), n);
  CHECK(relative_error(out, tabulate(n, [&](std::size_t i) {
                         return double{taps[i]} * a[i] + double{taps[n + 1 + i]} * b[i];
                       })) < kTolerance);

  out = a;
  set.lane_gates(out.data(), n, 0.5F, taps.data(), a.data(), n / 2, 2);
  CHECK(relative_error(out, tabulate(n, [&](std::size_t i) {
                         const double linear = 0.5 * taps[i] * a[i] + a[i];
                         return i < n / 2 ? 2 * logistic(linear) : linear;
                       })) < kTolerance);

  const auto peak = std::ranges::max_element(b);
  CHECK(set.argmax(b.data(), n) == static_cast<std::size_t>(peak - b.begin()));
  CHECK(set.argmax(Floats(n, -1).data(), n) == 0);
  CHECK(set.sum_exp(b.data(), n, *peak) == Approx(sum_over(n, [&](std::size_t i) {
                                             return std::exp(double{b[i]} - *peak);
                                           })).epsilon(kTolerance));

  std::vector<std::uint16_t> halves;
  for (const float value : b) halves.push_back(static_cast<std::uint16_t>(to_half(value)));
  set.widen(halves.data(), out.data(), n);
  CHECK(relative_error(out, tabulate(n, [&](std::size_t i) { return to_float(to_half(b[i])); })) ==
        0);
}

TEST_CASE("the Hadamard transform") {
  const KernelSet& set = *GENERATE(from_range(usable_kernels()));
  std::mt19937 random(7);
  for (std::size_t n = 1; n <= 1024; n *= 2) {
    CAPTURE(set.name, n);
    Floats x = random_floats(random, n);
    const Doubles expected = hadamard_of({x.begin(), x.end()});
    set.hadamard(x.data(), n);
    CHECK(relative_error(x, expected) < kTolerance);
  }
}

TEST_CASE("heads are normed and rotated") {
  const KernelSet& set = *GENERATE(from_range(usable_kernels()));
  const std::size_t dim = GENERATE(2, 12, 48, 64);
  constexpr std::size_t kRows = 19;
  std::mt19937 random(7);
  const Floats before = random_floats(random, kRows * 2 * dim, 5);
  const Floats gain = random_floats(random, dim);
  const Floats angles = random_floats(random, kRows * dim);
  Floats x = before;
  set.norm_and_rotate(x.data(), 2, gain.data(), {kRows, 2 * dim, dim, angles.data(), dim});
  CAPTURE(set.name, dim);
  CHECK(relative_error(x, tabulate(x.size(), [&](std::size_t i) {
                         const float* head = &before[i - i % dim];
                         const std::size_t pair = i % (dim / 2);
                         const double a = double{head[pair]} * gain[pair];
                         const double b = double{head[pair + dim / 2]} * gain[pair + dim / 2];
                         const double cosine = angles[i / (2 * dim) * dim + pair];
                         const double sine = angles[i / (2 * dim) * dim + dim / 2 + pair];
                         return unit_scale_of(head, dim) *
                                (i % dim < dim / 2 ? a * cosine - b * sine : b * cosine + a * sine);
                       })) < kTolerance);
}

// On logarithms, as the reference does it.
Doubles sinkhorn_of(const float* matrix, std::size_t n) {
  Doubles logs(matrix, matrix + n * n);
  for (std::size_t half_round = 0; half_round < 40; ++half_round) {
    for (std::size_t i = 0; i < n; ++i) {
      const auto at = [&](std::size_t j) -> double& {
        return logs[half_round % 2 == 0 ? i * n + j : j * n + i];
      };
      const Doubles line = tabulate(n, at);
      const double peak = *std::ranges::max_element(line);
      const double total =
          peak + std::log(sum_over(n, [&](std::size_t j) { return std::exp(line[j] - peak); }));
      for (std::size_t j = 0; j < n; ++j) at(j) -= total;
    }
  }
  return tabulate(n * n, [&](std::size_t i) { return std::exp(logs[i]); });
}

TEST_CASE("Sinkhorn, on inputs as wide as a trained model's and wider") {
  const KernelSet& set = *GENERATE(from_range(usable_kernels()));
  const std::size_t n = GENERATE(1, 2, 3, 4, 16);
  const float spread = GENERATE(1.0F, 30.0F, 300.0F);
  constexpr std::size_t kCount = 19;
  std::mt19937 random(7);
  const Floats before = random_floats(random, kCount * n * n, spread);
  Floats after = before;
  set.sinkhorn(after.data(), n * n, kCount, n);
  for (std::size_t i = 0; i < kCount; ++i) {
    CAPTURE(set.name, n, spread, i);
    // An input's own last bit is worth this much of its exponential.
    REQUIRE(relative_error(std::span(after).subspan(i * n * n, n * n),
                           sinkhorn_of(&before[i * n * n], n)) < kTolerance + spread * 5e-7);
  }
}

TEST_CASE("lanes are blended and mixed") {
  const KernelSet& set = *GENERATE(from_range(usable_kernels()));
  const std::size_t n = GENERATE(1, 3, 4);
  constexpr std::size_t kD = 37;
  std::mt19937 random(7);
  const Floats state = random_floats(random, n * kD);
  const Floats mixing = random_floats(random, n * n);
  const Floats post = random_floats(random, n);
  const Floats after = random_floats(random, kD);
  const auto weighted = [&](const float* weights, std::size_t k) {
    return sum_over(n, [&](std::size_t j) { return double{weights[j]} * state[j * kD + k]; });
  };
  CAPTURE(set.name, n);
  Floats before(kD);
  set.blend_lanes(state.data(), n, kD, post.data(), before.data());
  CHECK(relative_error(before, tabulate(kD, [&](std::size_t k) {
                         return weighted(post.data(), k);
                       })) < kTolerance);
  Floats mixed = state;
  set.mix_lanes(mixed.data(), n, kD, mixing.data(), post.data(), before.data(), after.data());
  CHECK(relative_error(mixed, tabulate(n * kD, [&](std::size_t i) {
                         return weighted(&mixing[i / kD * n], i % kD) +
                                post[i / kD] * (double{after[i % kD]} - before[i % kD]);
                       })) < kTolerance);
}

// Random values that f16 holds exactly, in both types.
struct Stored {
  Stored(std::mt19937& random, std::size_t count, float deviation)
      : floats(random_floats(random, count, deviation)) {
    for (float& value : floats) {
      halves.push_back(to_half(value));
      value = to_float(halves.back());
    }
  }
  const void* as(bool f16) const {
    return f16 ? static_cast<const void*>(halves.data()) : floats.data();
  }
  double operator[](std::size_t i) const { return floats[i]; }

  Floats floats;
  std::vector<Half> halves;
};

TEST_CASE("the two MLPs") {
  const std::size_t d = GENERATE(5, 72, 768);
  constexpr std::size_t kRank = MlpWeights::kConditionRank;
  const std::size_t n = std::bit_ceil(d);
  const std::size_t rows = std::size_t{1} << std::countr_zero(n) / 2;
  const std::size_t cols = n / rows;
  std::mt19937 random(7);
  const Stored d1(random, n, 1), d2(random, n, 1), d3(random, n, 1), d4(random, n, 1),
      b2(random, n, 1);
  const Stored cond_v(random, d * kRank, 0.1F), cond_u(random, kRank * n, 1);
  std::vector<Stored> left, right;
  for (int stage = 0; stage < 3; ++stage) {
    left.emplace_back(random, rows * rows, 0.3F);
    right.emplace_back(random, cols * cols, 0.3F);
  }
  std::vector<std::uint32_t> orders[2];
  for (auto& order : orders) {
    order.resize(n);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
  }
  const Floats h = random_floats(random, d);
  const Floats x = random_floats(random, d);
  const auto silu = [](double value) { return value * logistic(value); };
  const Doubles entered = tabulate(n, [&](std::size_t i) { return i < d ? d1[i] * h[i] : 0; });

  Doubles z = hadamard_of(entered);
  z = hadamard_of(tabulate(n, [&](std::size_t i) { return silu(d2[i] * z[i]); }));
  const Doubles second_generation = tabulate(d, [&](std::size_t i) { return x[i] + d3[i] * z[i]; });

  const auto kron = [&](const Doubles& in, std::size_t stage) {
    const Doubles half = tabulate(n, [&](std::size_t i) {
      return sum_over(rows, [&](std::size_t k) {
        return left[stage][k * rows + i / cols] * in[k * cols + i % cols];
      });
    });
    return tabulate(n, [&](std::size_t i) {
      return sum_over(cols, [&](std::size_t k) {
        return half[i / cols * cols + k] * right[stage][k * cols + i % cols];
      });
    });
  };
  const Doubles shares = tabulate(kRank, [&](std::size_t r) {
    return std::exp(sum_over(d, [&](std::size_t i) { return h[i] * cond_v[i * kRank + r]; }));
  });
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  z = kron(entered, 0);
  z = kron(tabulate(n,
                    [&](std::size_t i) {
                      const double c = 1 + sum_over(kRank, [&](std::size_t r) {
                                         return shares[r] / total * cond_u[r * n + i];
                                       });
                      return silu(d2[i] * c * z[orders[0][i]] + b2[i]);
                    }),
           1);
  z = kron(tabulate(n, [&](std::size_t i) { return d3[i] * z[orders[1][i]]; }), 2);
  const Doubles third_generation = tabulate(d, [&](std::size_t i) { return x[i] + d4[i] * z[i]; });

  for (const KernelSet* set : usable_kernels()) {
    for (const bool f16 : {true, false}) {
      CAPTURE(set->name, d, f16);
      const MlpWeights weights{f16,
                               d,
                               n,
                               d1.as(f16),
                               d2.as(f16),
                               d3.as(f16),
                               rows,
                               cols,
                               b2.as(f16),
                               d4.as(f16),
                               {left[0].as(f16), left[1].as(f16), left[2].as(f16)},
                               {right[0].as(f16), right[1].as(f16), right[2].as(f16)},
                               cond_v.as(f16),
                               cond_u.as(f16),
                               {orders[0].data(), orders[1].data()}};
      Floats scratch(5 * n, NAN);
      Floats out = x;
      set->hadamard_mlp(weights, h.data(), out.data(), scratch.data());
      CHECK(relative_error(out, second_generation) < kTolerance);
      out = x;
      set->kronecker_mlp(weights, h.data(), out.data(), scratch.data());
      CHECK(relative_error(out, third_generation) < kTolerance);
    }
  }
}

}  // namespace
}  // namespace needle::kernels::test
