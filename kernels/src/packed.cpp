#include "needle/kernels/packed.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace needle::kernels {
namespace {

struct Fit {
  IntegerLevels levels;
  double error = INFINITY;  // relative, root mean square
};

// Rounds levels * scale, then takes the step by least squares.
Fit fit_at(const Levels& levels, double scale) {
  Fit fit;
  double cross = 0;
  double integer_energy = 0;
  double energy = 0;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const double level = levels[i];
    const double integer = std::nearbyint(level * scale);
    fit.levels.values[i] = static_cast<int>(integer);
    cross += level * integer;
    integer_energy += integer * integer;
    energy += level * level;
  }
  fit.levels.step = static_cast<float>(cross / integer_energy);
  fit.error = std::sqrt(std::max(0.0, 1 - cross * cross / (integer_energy * energy)));
  return fit;
}

std::size_t block_of(std::size_t group) {
  return std::clamp(group, QuantizedRows::kLeastBlock, QuantizedRows::kMostBlock);
}

std::size_t blocks_of(std::size_t cols, std::size_t group) {
  return divide_up(cols, group) * divide_up(group, QuantizedRows::kMostBlock);
}

// Spreads eight codes of `from` bits over fields of `to` bits.
std::uint32_t widen_codes(std::uint32_t codes, std::size_t from, std::size_t to) {
  const std::uint32_t four = (1U << 4 * from) - 1;
  codes = (codes & four) | (codes >> 4 * from) << 4 * to;
  const std::uint32_t two = ((1U << 2 * from) - 1) * (1 | 1U << 4 * to);
  codes = (codes & two) | (codes >> 2 * from & two) << 2 * to;
  const std::uint32_t one = ((1U << from) - 1) * (1 | 1U << 2 * to) * (1 | 1U << 4 * to);
  return (codes & one) | (codes >> from & one) << to;
}

// For each byte of four 2-bit codes, their low bits and then their high bits.
constexpr auto kAsPlanes = [] {
  std::array<std::uint8_t, 256> table{};
  for (unsigned codes = 0; codes < table.size(); ++codes)
    for (unsigned bit = 0; bit < 8; ++bit)
      table[codes] |= static_cast<std::uint8_t>((codes >> bit & 1) << (bit / 2 + bit % 2 * 4));
  return table;
}();

// Whether each bit of a 2-bit code adds a fixed amount to the level, as with any symmetric levels.
bool is_additive(const IntegerLevels& levels) {
  return levels.values[0] + levels.values[3] == levels.values[1] + levels.values[2];
}

}  // namespace

IntegerLevels fit_levels(const Levels& levels, int limit) {
  constexpr double kNarrowError = 0.002;
  constexpr int kTriesPerInteger = 4;
  float largest = 0;
  for (const float level : levels) largest = std::max(largest, std::abs(level));
  if (largest == 0) return {};

  Fit best;
  for (int top = kTriesPerInteger; top <= limit * kTriesPerInteger; ++top) {
    const Fit fit = fit_at(levels, static_cast<double>(top) / kTriesPerInteger / largest);
    if (fit.error < best.error) best = fit;
    if (top == kNarrowLevel * kTriesPerInteger && best.error < kNarrowError) break;
  }
  return best.levels;
}

PackedWeights::PackedWeights(const CqMatrix& source, const IntegerLevels& levels,
                             const KernelSet& set) {
  int largest = 0;
  for (const int value : levels.values) largest = std::max(largest, std::abs(value));
  const bool fills_chunks = source.bits <= 2 && source.group * 2 >= PackedMatrix::kChunkBytes * 8;
  const std::size_t bits = fills_chunks ? 2 : 4;
  const std::size_t blocks = blocks_of(source.cols, source.group);
  matrix_ = {.codes = source.codes,
             .rows = std::max(source.rows, PackedMatrix::kLeastRows),
             .row_bytes = blocks * block_of(source.group) * bits / 8,
             .groups = source.groups(),
             .bits = bits,
             .offset = set.unsigned_levels ? largest : 0,
             .step = levels.step,
             .narrow = largest <= kNarrowLevel};
  for (std::size_t code = 0; code < levels.values.size(); ++code)
    matrix_.levels[code] = static_cast<std::uint8_t>(levels.values[code] + matrix_.offset);

  if (matrix_.rows != source.rows || matrix_.row_bytes != source.row_bytes()) copy_widened(source);
  matrix_.norms = matrix_.codes + matrix_.rows * matrix_.row_bytes;
  if (set.reads_bit_planes && bits == 2 && matrix_.narrow && is_additive(levels)) copy_as_planes();
}

void PackedWeights::copy_widened(const CqMatrix& source) {
  const std::size_t code_bytes = matrix_.rows * matrix_.row_bytes;
  copy_.assign(code_bytes + matrix_.rows * matrix_.groups * sizeof(Half), 0);
  matrix_.codes = copy_.data();

  const std::size_t groups = source.rows * source.groups();
  const std::size_t group_bytes = matrix_.row_bytes / matrix_.groups;
  const std::uint8_t* in = source.codes;
  for (std::size_t group = 0; group < groups; ++group) {
    std::uint8_t* out = &copy_[group * group_bytes];
    for (std::size_t i = 0; i < source.group; i += 8, in += source.bits, out += matrix_.bits) {
      const std::uint32_t codes =
          widen_codes(eight_codes(in, source.bits), source.bits, matrix_.bits);
      for (std::size_t byte = 0; byte < matrix_.bits; ++byte)
        out[byte] = static_cast<std::uint8_t>(codes >> 8 * byte);
    }
  }
  std::memcpy(&copy_[code_bytes], source.norms, groups * sizeof(Half));
}

void PackedWeights::copy_as_planes() {
  constexpr std::size_t kRows = BitPlanes::kRows;
  const std::size_t blocks = matrix_.row_bytes / BitPlanes::kFours;
  planes_.assign(divide_up(matrix_.rows, kRows) * blocks, {});
  matrix_.planes = planes_.data();

  const std::uint8_t* codes = matrix_.codes;
  for (std::size_t row = 0; row < matrix_.rows; ++row) {
    const std::size_t place = row % (kRows / 2) * 2 + row % kRows / (kRows / 2);
    for (std::size_t block = 0; block < blocks; ++block) {
      BitPlanes& planes = planes_[row / kRows * blocks + block];
      for (auto& four : planes.bits) four[place] = kAsPlanes[*codes++];
      const std::size_t group = row * matrix_.groups + block * matrix_.groups / blocks;
      Half norm;
      std::memcpy(&norm, matrix_.norms + group * sizeof norm, sizeof norm);
      planes.scales[row % kRows] = to_float(norm) * matrix_.step;
    }
  }
}

QuantizedBuffer::QuantizedBuffer(std::size_t capacity, std::size_t most_cols, std::size_t group)
    : capacity_(capacity),
      group_(group),
      values_(blocks_of(most_cols, group) * capacity * block_of(group)),
      scales_(blocks_of(most_cols, group) * capacity),
      sums_(scales_.size()) {
#ifdef __wasm__
  paired_.resize(values_.size());
  subset_sums_.resize(values_.size() / 4);
#endif
}

QuantizedRows QuantizedBuffer::rows(std::size_t count, std::size_t cols, bool for_narrow_levels) {
  return {.values = values_.data(),
          .scales = scales_.data(),
          .sums = sums_.data(),
          .count = count,
          .cols = cols,
          .group = group_,
          .block = block_of(group_),
          .blocks = blocks_of(cols, group_),
          .for_narrow_levels = for_narrow_levels,
          .paired = paired_.data(),
          .subset_sums = subset_sums_.data()};
}

PageLayout page_layout(std::size_t qk_dim, std::size_t v_dim) {
  PageLayout layout{.qk_dim = qk_dim,
                    .v_dim = v_dim,
                    .key_pairs = round_up(qk_dim, 16) / 2,
                    .value_width = round_up(v_dim, 16)};
  layout.key_scales = 2 * layout.key_pairs * kPageSlots;
  layout.value_scales = layout.key_scales + kPageSlots * sizeof(float);
  layout.values = layout.value_scales + kPageSlots * sizeof(float);
  layout.bytes = layout.values + layout.value_width * kPageSlots;
  return layout;
}

}  // namespace needle::kernels
