// Each set's packed product and attention, against plain arithmetic in doubles.
#include <cstring>

#include "needle/kernels/packed.h"
#include "support.h"
#include "support/catch.h"
#include "support/plain_cq.h"

namespace needle::kernels::test {
namespace {

std::vector<const KernelSet*> tested_kernels() {
  std::vector sets(usable_kernels().begin(), usable_kernels().end());
#ifdef __x86_64__
  if (sets.front()->has_avx2) sets.push_back(&kImitatedVnni);
#endif
  return sets;
}

// The published levels for 2 bits, then uneven ones for 3 and 4.
constexpr float kCodebooks[28] = {
    -0.1331721F, -0.0399021F, 0.0400353F, 0.1334604F, -0.19F,  -0.119F, -0.067F,
    -0.022F,     0.021F,      0.066F,     0.118F,     0.189F,  -0.241F, -0.183F,
    -0.143F,     -0.111F,     -0.083F,    -0.058F,    -0.034F, -0.011F, 0.012F,
    0.035F,      0.059F,      0.084F,     0.112F,     0.144F,  0.184F,  0.242F};

// Exactly the tensor's bytes, so that a sanitizer sees any read outside them.
struct RandomMatrix {
  RandomMatrix(std::mt19937& random, std::size_t rows, std::size_t cols, std::size_t group,
               std::size_t width) {
    matrix = CqMatrix::view(nullptr, 0, cols, group, width, kCodebooks);
    const std::size_t code_bytes = rows * matrix.row_bytes();
    bytes.resize(code_bytes + rows * matrix.groups() * sizeof(Half));
    for (std::size_t i = 0; i < code_bytes; ++i) bytes[i] = static_cast<std::uint8_t>(random());
    for (std::size_t i = code_bytes; i < bytes.size(); i += sizeof(Half)) {
      const Half norm = to_half(std::uniform_real_distribution<float>(0.5F, 2)(random));
      std::memcpy(&bytes[i], &norm, sizeof norm);
    }
    matrix = CqMatrix::view(bytes.data(), rows, cols, group, width, kCodebooks);
  }

  std::vector<std::uint8_t> bytes;
  CqMatrix matrix;
};

struct Repacked {
  Repacked(const KernelSet& set, const CqMatrix& matrix)
      : weights(matrix, fit_levels(matrix.levels, set.level_limit), set), tiles(weights.bytes()) {
    weights.repack(tiles.data());
  }

  PackedWeights weights;
  Buffer<std::uint8_t> tiles;
};

// [tokens, count]
Floats multiply(const KernelSet& set, const CqMatrix& matrix, std::size_t first, std::size_t count,
                std::span<const float> inputs) {
  const Repacked packed(set, matrix);
  InputForms forms;
  forms.add(packed.weights.matrix());
  const std::size_t tokens = inputs.size() / matrix.cols;
  QuantizedBuffer buffer(tokens, matrix.cols, matrix.group);
  const QuantizedRows rows = buffer.rows(tokens, matrix.cols, forms);
  Floats scratch(buffer.max_padded_cols());
  for (std::size_t t = 0; t < tokens; ++t)
    set.quantize(&inputs[t * matrix.cols], rows, t, scratch.data());
  Floats out(tokens * count, NAN);
  set.multiply(packed.weights.matrix(), first, count, rows, out.data(), count);
  return out;
}

Doubles dense_product(const CqMatrix& matrix, std::size_t first, std::size_t count,
                      std::span<const float> inputs) {
  const std::size_t tokens = inputs.size() / matrix.cols;
  Doubles out(tokens * count);
  Floats row(matrix.padded_cols());
  for (std::size_t i = 0; i < count; ++i) {
    dequantize_row(matrix, first + i, row);
    for (std::size_t t = 0; t < tokens; ++t)
      for (std::size_t k = 0; k < matrix.cols; ++k)
        out[t * count + i] += double{row[k]} * inputs[t * matrix.cols + k];
  }
  return out;
}

TEST_CASE("packed products agree with the dense product, and with themselves a token at a time") {
  const std::size_t width = GENERATE(1, 2, 3, 4, 5);
  const auto [rows, cols, group, first, count, tokens] =
      GENERATE(table<std::size_t, std::size_t, std::size_t, std::size_t, std::size_t, std::size_t>(
          {{64, 256, 128, 0, 64, 32},
           {83, 1300, 128, 5, 78, 15},
           {40, 128, 128, 36, 4, 9},
           {3, 72, 64, 1, 2, 13},
           {17, 20, 8, 0, 17, 3},
           {33, 100, 32, 0, 33, 2},
           {70, 384, 128, 1, 69, 2},
           {48, 640, 128, 0, 48, 3},
           {37, 512, 128, 0, 37, 4},
           {16, 600, 512, 0, 16, 5}}));
  std::mt19937 random(11);
  const RandomMatrix weights(random, rows, cols, group, width);
  const CqMatrix& matrix = weights.matrix;
  const Floats inputs = random_floats(random, tokens * cols);
  const Doubles dense = dense_product(matrix, first, count, inputs);

  for (const KernelSet* set : tested_kernels()) {
    CAPTURE(set->name, width, rows, cols, group);
    const Floats together = multiply(*set, matrix, first, count, inputs);
    // Rounding to 127 steps of a block's peak, near 3 deviations, is an error of 0.7% of one.
    CHECK(relative_error(together, dense) < 0.02);
    for (std::size_t t = 0; t < tokens; ++t)
      REQUIRE(std::ranges::equal(
          multiply(*set, matrix, first, count, std::span(inputs).subspan(t * cols, cols)),
          std::span(together).subspan(t * count, count)));
  }
}

// Each block of a rotated input has one 127, alone in its four, and small integers elsewhere. So
// neither its values nor its tables are rounded at all, and one wrong code would show.
TEST_CASE("a product is exact where nothing needs rounding") {
  const std::size_t width = GENERATE(1, 2, 3, 4, 5);
  const std::size_t group = GENERATE(16, 64, 128, 256);
  constexpr std::size_t kRows = 77;
  constexpr std::size_t kCols = 768;
  constexpr std::size_t kTokens = 31;
  std::mt19937 random(13);
  const RandomMatrix weights(random, kRows, kCols, group, width);
  Floats inputs(kTokens * kCols);
  for (float& value : inputs) value = static_cast<float>(random() % 41) - 20;
  const std::size_t block = std::min(group, QuantizedRows::kMostBlock);
  for (std::size_t first = 0; first < inputs.size(); first += block) {
    const std::size_t place = first + random() % block;
    std::fill_n(&inputs[place / 4 * 4], 4, 0);
    inputs[place] = 127;
  }
  for (std::size_t first = 0; first < inputs.size(); first += group)
    kScalar.hadamard(&inputs[first], group);  // which the product's rotation undoes

  for (const KernelSet* set : tested_kernels()) {
    CAPTURE(set->name, width, group);
    CqMatrix matrix = weights.matrix;
    const Floats product = multiply(*set, matrix, 0, kRows, inputs);
    const IntegerLevels fit = fit_levels(matrix.levels, set->level_limit);
    for (std::size_t code = 0; code < fit.values.size(); ++code)
      matrix.levels[code] = fit.step * static_cast<float>(fit.values[code]);
    CHECK(relative_error(product, dense_product(matrix, 0, kRows, inputs)) < 1e-6);
  }
}

TEST_CASE("a repacked row reads back as the file has it") {
  const std::size_t width = GENERATE(1, 2, 3, 4, 5);
  const std::size_t group = GENERATE(8, 64, 128, 512);
  std::mt19937 random(17);
  const RandomMatrix weights(random, 37, 600, group, width);
  Floats expected(weights.matrix.padded_cols());
  Floats found(expected.size());
  for (const KernelSet* set : tested_kernels()) {
    const Repacked packed(*set, weights.matrix);
    for (std::size_t row = 0; row < weights.matrix.rows; ++row) {
      CAPTURE(set->name, width, group, row);
      expand_row(weights.matrix, row, expected);
      packed.weights.expand_row(row, found);
      REQUIRE(found == expected);
    }
  }
}

TEST_CASE("1-bit, ternary and the published 2-bit levels keep two bits for each weight") {
  const std::size_t width = GENERATE(1, 2, 5);
  std::mt19937 random(19);
  const RandomMatrix weights(random, 32, 128, 128, width);
  for (const KernelSet* set : tested_kernels())
    CHECK(Repacked(*set, weights.matrix).weights.matrix().coding == set->two_bit_coding);
}

// A damaged weight can put NaN in an input, which then rounds to any integer at all.
TEST_CASE("a token that holds NaN gets NaN, and leaves the others' products as they were") {
  std::mt19937 random(3);
  const RandomMatrix weights(random, 32, 128, 128, GENERATE(2, 4));
  Floats inputs = random_floats(random, std::size_t{2} * 128);
  inputs[128] = std::nanf("0x12345");
  for (const KernelSet* set : tested_kernels()) {
    const Floats both = multiply(*set, weights.matrix, 0, 32, inputs);
    CHECK(std::ranges::equal(multiply(*set, weights.matrix, 0, 32, std::span(inputs).first(128)),
                             std::span(both).first(32)));
    CHECK(std::isnan(both.back()));
  }
}

TEST_CASE("no sum saturates when every level and input is at its peak") {
  const std::size_t width = GENERATE(2, 4);
  const auto codes = static_cast<std::uint8_t>(GENERATE(0x00, 0xFF));
  std::mt19937 random(5);
  RandomMatrix weights(random, 32, 128, 128, width);
  std::fill_n(weights.bytes.begin(), 32 * weights.matrix.row_bytes(), codes);
  if (GENERATE(false, true)) weights.matrix.levels[1] = 0.0123F;  // which is no pair of signs
  // A lone first value rotates to the same value everywhere.
  Floats inputs(std::size_t{2} * 128);
  inputs[0] = 2000;
  inputs[128] = -2000;
  inputs.resize(GENERATE(128, 256));  // one token takes another path
  for (const KernelSet* set : tested_kernels()) {
    CAPTURE(set->name, width, codes);
    CHECK(relative_error(multiply(*set, weights.matrix, 0, 32, inputs),
                         dense_product(weights.matrix, 0, 32, inputs)) < 0.01);
  }
}

// The codes are those that drive a sum furthest: the top level for inputs of one sign, and the
// bottom level for the rest.
TEST_CASE("no sum overflows when the inputs are even in size and the levels follow their signs") {
  std::mt19937 random(GENERATE(range(0, 20)));
  const std::size_t tokens = GENERATE(1, 2);
  std::bernoulli_distribution is_positive(std::uniform_real_distribution(0.0, 1.0)(random));
  RandomMatrix weights(random, 32, 128, 128, 2);
  std::fill_n(weights.bytes.begin(), 32 * weights.matrix.row_bytes(), 0);
  Floats inputs(tokens * 128);
  for (std::size_t i = 0; i < 128; ++i) {
    const bool positive = is_positive(random);
    inputs[i] = std::uniform_real_distribution(0.7F, 1.0F)(random) * (positive ? 1.0F : -1.0F);
    for (std::size_t row = positive ? 0 : 1; row < 32; row += 2)
      weights.bytes[row * weights.matrix.row_bytes() + i / 4] |=
          static_cast<std::uint8_t>(3 << i % 4 * 2);
  }
  kScalar.hadamard(inputs.data(), 128);  // which the product's rotation undoes
  for (const KernelSet* set : tested_kernels()) {
    CAPTURE(set->name);
    CHECK(relative_error(multiply(*set, weights.matrix, 0, 32, inputs),
                         dense_product(weights.matrix, 0, 32, inputs)) < 0.01);
  }
}

TEST_CASE("the published 2-bit levels fit small integers") {
  const IntegerLevels fit = fit_levels(levels_of(2, 128, kCodebooks), 127);
  CHECK(std::vector(fit.values.begin(), fit.values.begin() + 4) == std::vector{-10, -3, 3, 10});
}

struct Cache {
  Cache(const KernelSet& set, std::size_t qk_dim, std::size_t v_dim, const Floats& keys,
        const Floats& values)
      : layout(page_layout(qk_dim, v_dim)), length(keys.size() / qk_dim) {
    // Slots that are never written hold NaN scales.
    for (std::size_t first = 0; first < length; first += kPageSlots)
      pages.push_back({memory.emplace_back(layout.bytes, 0xFF).data(), first});
    for (std::size_t p = 0; p < length; ++p)
      set.store(layout, &keys[p * qk_dim], &values[p * v_dim], memory[p / kPageSlots].data(),
                p % kPageSlots);
  }

  // `visible` is [queries, pages].
  Floats attend(const KernelSet& set, std::span<const float> queries,
                std::span<const std::uint32_t> visible) const {
    const std::size_t count = queries.size() / layout.qk_dim;
    Floats out(count * layout.v_dim, NAN);
    std::vector<Query> list;
    for (std::size_t q = 0; q < count; ++q)
      list.push_back(
          {&queries[q * layout.qk_dim], &visible[q * pages.size()], &out[q * layout.v_dim]});
    Floats scores(AttentionTask::kMostQueries * pages.size() * kPageSlots);
    std::vector<std::int16_t> integers(
        std::max(scores.size(), AttentionTask::kMostQueries * layout.key_width));
    set.attend(layout, {list.data(), count, pages.data(), pages.size(), 0, 0, pages[0].bytes,
                        scores.data(), integers.data()});
    return out;
  }

  PageLayout layout;
  std::size_t length;
  std::vector<std::vector<std::uint8_t>> memory;
  std::vector<CachePage> pages;
};

// Each row as the cache keeps it: 127 steps of its largest magnitude.
Floats rounded_to_int8(Floats values, std::size_t width) {
  for (std::size_t first = 0; first < values.size(); first += width) {
    const std::span row(&values[first], width);
    const double step = largest_magnitude(row) / 127;
    for (float& value : row) value = static_cast<float>(std::nearbyint(value / step) * step);
  }
  return values;
}

// `visible` has a bit for each position.
Doubles plain_attention(std::span<const float> query, const Floats& keys, const Floats& values,
                        const std::uint32_t* visible) {
  const std::size_t length = keys.size() / query.size();
  Doubles out(values.size() / length);
  double total = 0;
  for (std::size_t p = 0; p < length; ++p) {
    if ((visible[p / kPageSlots] >> p % kPageSlots & 1) == 0) continue;
    double score = 0;
    for (std::size_t i = 0; i < query.size(); ++i)
      score += double{query[i]} * keys[p * query.size() + i];
    const double weight = std::exp(score / std::sqrt(query.size()));
    total += weight;
    for (std::size_t i = 0; i < out.size(); ++i) out[i] += weight * values[p * out.size() + i];
  }
  for (double& value : out) value /= total;
  return out;
}

TEST_CASE("attention agrees with the float softmax, and with itself a query at a time") {
  const auto [qk_dim, v_dim, length, count, sharpness] = GENERATE(
      table<std::size_t, std::size_t, std::size_t, std::size_t, float>({{64, 64, 100, 8, 1},
                                                                        {48, 64, 600, 6, 2},
                                                                        {12, 20, 33, 7, 1},
                                                                        {2, 1, 1, 3, 1},
                                                                        {130, 90, 70, 5, 0.5F},
                                                                        {16, 16, 1100, 2, 0}}));
  std::mt19937 random(3);
  const Floats keys = random_floats(random, length * qk_dim);
  // With no sharpness, equal weights meet values at their peak: the largest sums that there can be.
  const Floats values =
      sharpness == 0 ? Floats(length * v_dim, 3) : random_floats(random, length * v_dim, 50);
  const Floats queries =
      sharpness == 0 ? Floats(count * qk_dim) : random_floats(random, count * qk_dim, sharpness);
  const std::size_t pages = divide_up(length, kPageSlots);

  std::vector<std::uint32_t> visible(count * pages);
  const Floats rounded_keys = rounded_to_int8(keys, qk_dim);
  const Floats rounded_values = rounded_to_int8(values, v_dim);
  Doubles expected;
  Doubles expected_from_cache;
  for (std::size_t q = 0; q < count; ++q) {
    for (std::size_t p = 0; p < length; ++p)
      if (q == 0 || p + 1 == length || (p / kPageSlots != q % 3 && random() % 4 != 0))
        visible[q * pages + p / kPageSlots] |= 1U << p % kPageSlots;
    const std::span query(&queries[q * qk_dim], qk_dim);
    std::ranges::copy(plain_attention(query, keys, values, &visible[q * pages]),
                      std::back_inserter(expected));
    std::ranges::copy(plain_attention(query, rounded_keys, rounded_values, &visible[q * pages]),
                      std::back_inserter(expected_from_cache));
  }

  for (const KernelSet* set : tested_kernels()) {
    CAPTURE(set->name, qk_dim, v_dim, length);
    const Cache cache(*set, qk_dim, v_dim, keys, values);
    const Floats together = cache.attend(*set, queries, visible);
    CHECK(relative_error(together, expected) < 0.03);              // the cache's 8 bits
    CHECK(relative_error(together, expected_from_cache) < 0.001);  // the queries' and weights' 16
    for (std::size_t q = 0; q < count; ++q)
      REQUIRE(std::ranges::equal(cache.attend(*set, std::span(queries).subspan(q * qk_dim, qk_dim),
                                              std::span(visible).subspan(q * pages)),
                                 std::span(together).subspan(q * v_dim, v_dim)));
  }
}

}  // namespace
}  // namespace needle::kernels::test
