// A tile holds one group from each of kLanes rows, side by side. Every step then does the same to
// all lanes, so plain loops are vectorised at any width, and no sum changes its order.
#include "needle/kernels/quantize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "needle/kernels/cq.h"

namespace needle::kernels {
namespace {

constexpr std::size_t kLanes = 32;  // a cache line of f16

template <typename T>
struct alignas(64) Lanes : std::array<T, kLanes> {};

using Tile = std::span<Lanes<float>>;  // [group]
using Starts = std::array<const std::uint8_t*, kLanes>;

// The greatest float that is no farther from `left` than from `right`, as float arithmetic has it.
float last_nearer_to(float left, float right) {
  float low = left;
  float high = right;
  while (true) {
    const float middle = (low + high) / 2;
    if (middle == low || middle == high) return low;
    (middle - left <= right - middle ? low : high) = middle;
  }
}

// The functions from here on are inlined, so that each caller compiles them for its own processor.

// Fills the tile from each row, starting at the byte `offset`.
template <typename T>
[[gnu::always_inline]] inline void load_as(const Starts& starts, std::size_t offset,
                                           std::size_t stride, Tile tile) {
  bool adjacent = true;  // true of weights stored transposed, as is usual
  for (std::size_t lane = 1; lane < kLanes; ++lane)
    adjacent &= starts[lane] - starts[lane - 1] == sizeof(T);

  std::size_t col = 0;
  if constexpr (sizeof(T) == 2) {
    // Gathering is the slow part, so take four values at a time.
    for (; stride == sizeof(T) && col + 4 <= tile.size(); col += 4) {
      Lanes<std::uint64_t> words;
      for (std::size_t lane = 0; lane < kLanes; ++lane)
        std::memcpy(&words[lane], starts[lane] + offset + col * sizeof(T), 8);
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const auto low = static_cast<std::uint32_t>(words[lane]);
        const auto high = static_cast<std::uint32_t>(words[lane] >> 32);
        tile[col][lane] = to_float(static_cast<T>(low & 0xFFFF));
        tile[col + 1][lane] = to_float(static_cast<T>(low >> 16));
        tile[col + 2][lane] = to_float(static_cast<T>(high & 0xFFFF));
        tile[col + 3][lane] = to_float(static_cast<T>(high >> 16));
      }
    }
  }
  for (; col < tile.size(); ++col) {
    const std::size_t at = offset + col * stride;
    Lanes<T> stored;
    if (adjacent) {
      std::memcpy(stored.data(), starts[0] + at, kLanes * sizeof(T));
      __builtin_prefetch(starts[0] + at + 2 * kLanes * sizeof(T), 0, 2);  // for a later tile
    } else {
      for (std::size_t lane = 0; lane < kLanes; ++lane)
        std::memcpy(&stored[lane], starts[lane] + at, sizeof(T));
    }
    for (std::size_t lane = 0; lane < kLanes; ++lane) tile[col][lane] = to_float(stored[lane]);
  }
}

[[gnu::always_inline]] inline void load(const StoredRows& rows, const Starts& starts,
                                        std::size_t first_col, Tile tile) {
  const std::size_t offset = first_col * rows.stride;
  switch (rows.precision) {
    case Precision::f16:
      return load_as<Half>(starts, offset, rows.stride, tile);
    case Precision::bf16:
      return load_as<Bfloat>(starts, offset, rows.stride, tile);
    case Precision::f32:
      return load_as<float>(starts, offset, rows.stride, tile);
    case Precision::f64:
      return load_as<double>(starts, offset, rows.stride, tile);
  }
}

// Two rounds of butterflies in one pass.
[[gnu::always_inline]] inline void butterfly4(float* __restrict a, float* __restrict b,
                                              float* __restrict c, float* __restrict d) {
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    const float sum_ab = a[lane] + b[lane];
    const float sum_cd = c[lane] + d[lane];
    const float difference_ab = a[lane] - b[lane];
    const float difference_cd = c[lane] - d[lane];
    a[lane] = sum_ab + sum_cd;
    b[lane] = difference_ab + difference_cd;
    c[lane] = sum_ab - sum_cd;
    d[lane] = difference_ab - difference_cd;
  }
}

[[gnu::always_inline]] inline void butterfly2(float* __restrict a, float* __restrict b) {
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    const float difference = a[lane] - b[lane];
    a[lane] += b[lane];
    b[lane] = difference;
  }
}

// hadamard(), in each lane.
[[gnu::always_inline]] inline void rotate(Tile tile) {
  std::size_t step = 1;
  for (; 4 * step <= tile.size(); step *= 4)
    for (std::size_t block = 0; block < tile.size(); block += 4 * step)
      for (std::size_t i = block; i < block + step; ++i)
        butterfly4(tile[i].data(), tile[i + step].data(), tile[i + 2 * step].data(),
                   tile[i + 3 * step].data());
  for (std::size_t i = 0; step < tile.size() && i < step; ++i)
    butterfly2(tile[i].data(), tile[i + step].data());

  const float scale = 1 / std::sqrt(static_cast<float>(tile.size()));
  for (Lanes<float>& values : tile)
    for (float& value : values) value *= scale;
}

[[gnu::always_inline]] inline Lanes<float> sum_squares(Tile tile) {
  Lanes<float> sums{};
  for (const Lanes<float>& values : tile)
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += values[lane] * values[lane];
  return sums;
}

// Where the lanes' results go.
struct Output {
  std::uint8_t* codes;
  std::size_t row_bytes;
  std::size_t rows;  // the lanes after these only repeat a row
};

// Writes the codes of a rotated tile, and leaves the quantisation error in the tile.
template <std::size_t Count>
[[gnu::always_inline]] inline void encode_as(const Quantizer& quantizer, Tile tile,
                                             const Lanes<float>& norms, const Lanes<float>& stored,
                                             const Output& out) {
  constexpr std::size_t kBits = std::bit_width(Count - 1);
  const auto levels = quantizer.levels;
  const auto thresholds = quantizer.thresholds;
  for (std::size_t first = 0; first < tile.size(); first += 8) {
    Lanes<std::uint32_t> words{};  // eight codes are kBits bytes
    for (std::size_t i = 8; i-- > 0;) {
      Lanes<float>& values = tile[first + i];
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const float unit = values[lane] / norms[lane];
        std::uint32_t index = 0;
        std::uint32_t level = std::bit_cast<std::uint32_t>(levels[0]);
#pragma GCC unroll 16
        for (std::size_t k = 1; k < Count; ++k) {
          const std::uint32_t above = -static_cast<std::uint32_t>(unit > thresholds[k - 1]);
          index -= above;
          level ^= above & (std::bit_cast<std::uint32_t>(levels[k - 1]) ^
                            std::bit_cast<std::uint32_t>(levels[k]));
        }
        const std::uint32_t code = Count == 3 ? (index - 1) & 3 : index;
        words[lane] = words[lane] << kBits | code;
        values[lane] -= std::bit_cast<float>(level) * stored[lane];
      }
    }
    for (std::size_t lane = 0; lane < out.rows; ++lane)
      std::memcpy(out.codes + lane * out.row_bytes + first / 8 * kBits, &words[lane], kBits);
  }
}

[[gnu::always_inline]] inline void encode(const Quantizer& quantizer, Tile tile,
                                          const Lanes<float>& norms, const Lanes<float>& stored,
                                          const Output& out) {
  switch (quantizer.width) {
    case 1:
      return encode_as<2>(quantizer, tile, norms, stored, out);
    case 2:
      return encode_as<4>(quantizer, tile, norms, stored, out);
    case 3:
      return encode_as<8>(quantizer, tile, norms, stored, out);
    case 4:
      return encode_as<16>(quantizer, tile, norms, stored, out);
    default:
      return encode_as<3>(quantizer, tile, norms, stored, out);
  }
}

// The tile's first `cols` values are weights. Successive lanes' norms are stored `groups` apart.
[[gnu::always_inline]] inline Distortion quantize_tile(const Quantizer& quantizer, Tile tile,
                                                       std::size_t cols, const Output& out,
                                                       std::uint8_t* norms, std::size_t groups) {
  std::ranges::fill(tile.subspan(cols), Lanes<float>{});
  rotate(tile);
  const Lanes<float> signal = sum_squares(tile);
  Lanes<float> divisors;
  Lanes<float> stored{};
  for (std::size_t lane = 0; lane < kLanes; ++lane)
    divisors[lane] = std::max(std::sqrt(signal[lane]), 1e-12F);
  for (std::size_t lane = 0; lane < out.rows; ++lane) {
    const Half norm = to_half(divisors[lane]);
    std::memcpy(norms + lane * groups * sizeof norm, &norm, sizeof norm);
    stored[lane] = to_float(norm);
  }
  encode(quantizer, tile, divisors, stored, out);

  // Rotation keeps the error's length, so it is rotated back only if there is padding to leave out.
  if (cols < tile.size()) rotate(tile);
  const Lanes<float> noise = sum_squares(tile.first(cols));
  Distortion distortion;
  for (std::size_t lane = 0; lane < out.rows; ++lane) distortion += {signal[lane], noise[lane]};
  return distortion;
}

[[gnu::always_inline]] inline Distortion quantize_rows(const Quantizer& quantizer,
                                                       const StoredRows& rows, std::uint8_t* codes,
                                                       std::uint8_t* norms) {
  const std::size_t group = quantizer.group;
  const std::size_t groups = (rows.cols + group - 1) / group;
  const std::size_t group_bytes = group * code_bits(quantizer.width) / 8;
  std::vector<Lanes<float>> tile(group);
  Distortion distortion;
  for (std::size_t row = 0; row < rows.starts.size(); row += kLanes) {
    const std::size_t count = std::min(kLanes, rows.starts.size() - row);
    Starts starts;
    for (std::size_t lane = 0; lane < kLanes; ++lane)
      starts[lane] = rows.starts[row + std::min(lane, count - 1)];

    for (std::size_t g = 0; g < groups; ++g) {
      const std::size_t cols = std::min(group, rows.cols - g * group);
      const std::size_t at = row * groups + g;
      load(rows, starts, g * group, Tile(tile).first(cols));
      distortion += quantize_tile(quantizer, tile, cols,
                                  {codes + at * group_bytes, groups * group_bytes, count},
                                  norms + at * sizeof(Half), groups);
    }
  }
  return distortion;
}

Distortion quantize_baseline(const Quantizer& quantizer, const StoredRows& rows,
                             std::uint8_t* codes, std::uint8_t* norms) {
  return quantize_rows(quantizer, rows, codes, norms);
}

#if defined(__x86_64__)
[[gnu::target("avx2")]] Distortion quantize_avx2(const Quantizer& quantizer, const StoredRows& rows,
                                                 std::uint8_t* codes, std::uint8_t* norms) {
  return quantize_rows(quantizer, rows, codes, norms);
}

[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] Distortion quantize_avx512(
    const Quantizer& quantizer, const StoredRows& rows, std::uint8_t* codes, std::uint8_t* norms) {
  return quantize_rows(quantizer, rows, codes, norms);
}
#endif

}  // namespace

Quantizer::Quantizer(std::size_t record_width, std::size_t group_size,
                     std::span<const float> codebooks)
    : width(record_width), group(group_size), levels(levels_of(width, group, codebooks)) {
  if (width == kTernary) levels = {levels[3], levels[0], levels[1]};
  const std::size_t count = width == kTernary ? 3 : std::size_t{1} << width;
  for (std::size_t i = 0; i + 1 < count; ++i)
    thresholds[i] = last_nearer_to(levels[i], levels[i + 1]);
}

std::vector<Quantize> supported_quantizers() {
  std::vector<Quantize> supported;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    supported.push_back(quantize_avx512);
  if (__builtin_cpu_supports("avx2")) supported.push_back(quantize_avx2);
#endif
  supported.push_back(quantize_baseline);
  return supported;
}

Distortion quantize(const Quantizer& quantizer, const StoredRows& rows, std::uint8_t* codes,
                    std::uint8_t* norms) {
  static const Quantize fastest = supported_quantizers().front();
  return fastest(quantizer, rows, codes, norms);
}

}  // namespace needle::kernels
