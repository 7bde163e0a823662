#include "needle/kernels/quantize.h"

#include <cmath>
#include <cstring>

#include "needle/kernels/cq.h"
#include "needle/kernels/numpy_random.h"
#include "support/catch.h"
#include "support/plain_cq.h"

namespace needle::kernels {
namespace {

using Floats = std::vector<float>;

float rounded(Precision precision, float value) {
  round_to(precision, {&value, 1});
  return value;
}

TEST_CASE("every half converts exactly, and every tie rounds to even") {
  std::size_t wrong = 0;
  const auto expect = [&](float value, int bits) {
    for (const int sign : {0, 0x8000}) {
      const float given = sign != 0 ? -value : value;
      const auto half = static_cast<Half>(bits | sign);
      wrong += to_half(given) != half || double_to_half(given) != half ||
               rounded(Precision::f16, given) != to_float(half);
    }
  };
  for (int bits = 0; bits < 0x7C00; ++bits) {
    const int exponent = std::max(bits >> 10, 1);
    const float step = std::ldexp(1.0F, exponent - 25);
    const float value = step * static_cast<float>(bits - (exponent - 1) * 1024);
    const float tie = value + step / 2;
    wrong += to_float(static_cast<Half>(bits)) != value;
    wrong += double_to_half(std::nextafter(double{tie}, 1e9)) != static_cast<Half>(bits + 1);
    expect(value, bits);
    expect(std::nextafter(tie, 0.0F), bits);
    expect(tie, bits + bits % 2);
    expect(std::nextafter(tie, 1e9F), bits + 1);
  }
  expect(1e30F, 0x7C00);
  CHECK(wrong == 0);
  CHECK(to_float(Half{0xFC00}) == -HUGE_VALF);
  CHECK(std::isnan(to_float(to_half(NAN))));
  CHECK(std::isnan(rounded(Precision::f16, NAN)));
}

TEST_CASE("bfloat ties round to even") {
  CHECK(rounded(Precision::bf16, 257) == 256);
  CHECK(rounded(Precision::bf16, -259) == -260);
  CHECK(rounded(Precision::bf16, 257.01F) == 258);
}

TEST_CASE("hadamard is Sylvester's matrix over the root of its size") {
  for (const std::size_t size : {1, 2, 8, 128}) {
    for (std::size_t column = 0; column < size; ++column) {
      Floats x(size);
      Floats expected(size, 1 / std::sqrt(static_cast<float>(size)));
      for (std::size_t row = 0; row < size; ++row)
        if (std::popcount(row & column) % 2 != 0) expected[row] *= -1;
      x[column] = 1;
      hadamard(x);
      CHECK(x == expected);
    }
  }
}

TEST_CASE("NumPy's streams, and the published levels") {
  const std::vector<double> draws = numpy_randn(0, 3);
  REQUIRE(draws.size() == 3);
  CHECK(draws[0] == Approx(1.764052345967664).epsilon(1e-15));
  CHECK(draws[1] == Approx(0.4001572083672233).epsilon(1e-15));
  CHECK(numpy_permutation(11, 8) == std::vector<std::uint32_t>{2, 6, 4, 5, 7, 3, 0, 1});
  Floats levels = fit_codebooks(128);
  levels.resize(4);
  CHECK(levels == Floats{-0.1331721395F, -0.0399020910F, 0.0400352813F, 0.1334604472F});
}

TEST_CASE("codes lie lowest bit first, across bytes") {
  const std::array<std::uint8_t, 3> codes{0b10'001'000, 0b1'100'011'0, 0b111'110'10};
  const CqMatrix matrix{.codes = codes.data(), .rows = 1, .cols = 8, .group = 8, .bits = 3};
  for (unsigned col = 0; col < 8; ++col) CHECK(code_at(matrix, 0, col) == col);
}

// The format's definition, a group at a time. Returns how many codes and norms differ from it.
std::size_t count_departures(const CqMatrix& matrix, std::size_t width, const Floats& weights) {
  std::vector<unsigned> ascending{3, 0, 1};
  if (width != kTernary) ascending.clear();
  for (unsigned code = 0; width != kTernary && code < 1U << width; ++code)
    ascending.push_back(code);

  std::size_t wrong = 0;
  for (std::size_t i = 0; i < matrix.rows * matrix.groups(); ++i) {
    const std::size_t row = i / matrix.groups();
    const std::size_t first = i % matrix.groups() * matrix.group;
    Floats group(matrix.group);
    std::copy_n(&weights[row * matrix.cols + first], std::min(matrix.group, matrix.cols - first),
                group.begin());
    hadamard(group);
    float squares = 0;
    for (const float value : group) squares += value * value;
    wrong += matrix.norm(i) != to_half(std::sqrt(squares));
    for (std::size_t k = 0; k < group.size(); ++k) {
      const float unit = group[k] / std::max(std::sqrt(squares), 1e-12F);
      const auto distance = [&](unsigned code) { return std::abs(unit - matrix.levels[code]); };
      wrong += code_at(matrix, row, first + k) != std::ranges::min(ascending, {}, distance);
    }
  }
  return wrong;
}

double squared_error(const CqMatrix& matrix, const Floats& weights) {
  double sum = 0;
  Floats rebuilt(matrix.padded_cols());
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    dequantize_row(matrix, row, rebuilt);
    for (std::size_t col = 0; col < matrix.cols; ++col)
      sum += std::pow(rebuilt[col] - weights[row * matrix.cols + col], 2);
  }
  return sum;
}

TEST_CASE("each quantiser follows the definition exactly") {
  const std::size_t width = GENERATE(1, 2, 3, 4, 5);
  const std::size_t group = GENERATE(8, 64, 128);
  const std::size_t rows = GENERATE(2, 71);
  const bool transposed = GENERATE(false, true);
  constexpr std::size_t kCols = 135;
  CAPTURE(width, group, rows, transposed);

  // The first row is zeros, where 1 bit has a tie. The halves lie at odd addresses.
  const std::size_t row_stride = transposed ? 2 : 2 * kCols;
  const std::size_t col_stride = transposed ? 2 * rows : 2;
  const std::vector<double> draws = numpy_randn(1, rows * kCols);
  Floats weights(rows * kCols);
  std::vector<std::uint8_t> stored(2 * weights.size() + 1);
  std::vector<const std::uint8_t*> starts;
  for (std::size_t row = 0; row < rows; ++row) starts.push_back(&stored[1 + row * row_stride]);
  for (std::size_t i = kCols; i < weights.size(); ++i) {
    const Half half = double_to_half(draws[i]);
    weights[i] = to_float(half);
    std::memcpy(&stored[1 + i / kCols * row_stride + i % kCols * col_stride], &half, 2);
  }

  const Floats codebooks = fit_codebooks(group);
  for (const Quantize variant : supported_quantizers()) {
    CqMatrix matrix{.rows = rows,
                    .cols = kCols,
                    .group = group,
                    .bits = code_bits(width),
                    .levels = levels_of(width, group, codebooks)};
    std::vector<std::uint8_t> codes(rows * matrix.row_bytes());
    std::vector<std::uint8_t> norms(1 + rows * matrix.groups() * sizeof(Half));
    matrix.codes = codes.data();
    matrix.norms = &norms[1];  // codes of an odd length leave them at an odd address
    const Distortion lost =
        variant({width, group, codebooks}, {Precision::f16, starts, kCols, col_stride},
                codes.data(), &norms[1]);
    CHECK(count_departures(matrix, width, weights) == 0);
    CHECK(lost.noise == Approx(squared_error(matrix, weights)).epsilon(1e-5));
  }
}

}  // namespace
}  // namespace needle::kernels
