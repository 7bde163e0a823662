#include "needle/kernels/packed.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "repack.h"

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

// Replaces each of eight 2-bit codes by its place in `order`.
std::uint32_t renumber_codes(std::uint32_t codes, const std::array<std::uint8_t, 4>& order) {
  constexpr std::uint32_t kOnes = 0x5555;
  std::uint32_t places = 0;
  for (std::uint32_t place = 1; place < order.size(); ++place) {
    const std::uint32_t same_bits = ~(codes ^ order[place] * kOnes);
    places |= (same_bits & same_bits >> 1 & kOnes) * place;
  }
  return places;
}

}  // namespace

IntegerLevels fit_levels(const Levels& levels, int limit) {
  constexpr double kSignsError = 0.002;
  constexpr int kTriesPerInteger = 4;
  float largest = 0;
  for (const float level : levels) largest = std::max(largest, std::abs(level));
  if (largest == 0) return {};

  Fit best;
  for (int top = kTriesPerInteger; top <= limit * kTriesPerInteger; ++top) {
    const Fit fit = fit_at(levels, static_cast<double>(top) / kTriesPerInteger / largest);
    if (fit.error < best.error) best = fit;
    // Look-ups need levels this small, so a good fit among those ends the search.
    if (top == kMostSignLevel * kTriesPerInteger && best.error < kSignsError) break;
  }
  return best.levels;
}

PackedWeights::PackedWeights(const CqMatrix& source, const IntegerLevels& levels,
                             const KernelSet& set)
    : source_(source), lanes_(set.lanes), blocks_(blocks_of(source.cols, source.group)) {
  std::array by_level = source_codes_;
  std::ranges::stable_sort(by_level, {}, [&](std::uint8_t code) { return levels.values[code]; });
  const auto level = [&](std::size_t rank) { return levels.values[by_level[rank]]; };
  const bool fits_two_bits = source.bits <= 2 && source.group >= QuantizedRows::kMostBlock;
  const bool is_two_signs =
      level(3) == -level(0) && level(2) == -level(1) && level(3) <= kMostSignLevel;

  const bool looks_up = is_looked_up(set.two_bit_coding);
  if (fits_two_bits && looks_up && is_two_signs) {
    source_codes_ = by_level;
    matrix_ = {.coding = set.two_bit_coding,
               .levels = {static_cast<std::uint8_t>(level(1) - level(0)),
                          static_cast<std::uint8_t>(level(2) - level(0))},
               .step = levels.step / 2};
  } else {
    const auto [least, most] = std::ranges::minmax(levels.values);
    matrix_ = {.coding = fits_two_bits && !looks_up ? Coding::two_bits : Coding::four_bits,
               .offset = set.unsigned_levels ? std::max(-least, most) : 0,
               .step = levels.step};
    for (std::size_t code = 0; code < levels.values.size(); ++code)
      matrix_.levels[code] = static_cast<std::uint8_t>(levels.values[code] + matrix_.offset);
  }
  row_bytes_ = blocks_ * block_of(source.group) * code_bits() / 8;
  if (matrix_.coding == Coding::signs) lanes_ *= kSignVectors;
  tile_rows_ = matrix_.coding == Coding::signs ? 2 * lanes_ : lanes_;
  matrix_.norm_bytes = round_up(blocks_ * tile_rows_ * sizeof(Half), lanes_ * sizeof(float));
  matrix_.tile_bytes = matrix_.norm_bytes + tile_rows_ * row_bytes_;
  bytes_ = round_up(divide_up(source.rows, tile_rows_) * matrix_.tile_bytes, kCacheLine);
}

void PackedWeights::repack(std::uint8_t* memory) {
  matrix_.tiles = memory;
  const CqMatrix source = source_;
  const std::size_t groups = source.groups();
  const std::size_t blocks_in_group = blocks_ / groups;
  const bool keeps_codes =
      row_bytes_ == source.row_bytes() && std::ranges::is_sorted(source_codes_);
  Buffer<std::uint8_t> widened(tile_rows_ * row_bytes_);
  for (std::size_t first = 0; first < source.rows; first += tile_rows_) {
    const std::size_t count = std::min(tile_rows_, source.rows - first);
    std::memset(memory, 0, matrix_.norm_bytes);
    for (std::size_t block = 0; block < blocks_; ++block) {
      const std::uint8_t* from =
          source.norms + (first * groups + block / blocks_in_group) * sizeof(Half);
      std::uint8_t* to = memory + block * tile_rows_ * sizeof(Half);
      for (std::size_t row = 0; row < count; ++row)
        std::memcpy(to + row * sizeof(Half), from + row * groups * sizeof(Half), sizeof(Half));
    }
    const std::uint8_t* rows = source.codes + first * source.row_bytes();
    if (!keeps_codes || count < tile_rows_) {
      widen_rows(first, count, widened.data());
      rows = widened.data();
    }
    pack_tile({matrix_.coding, lanes_, row_bytes_}, rows, memory + matrix_.norm_bytes);
    memory += matrix_.tile_bytes;
  }
}

// A whole tile of rows as a file would hold them at our width, padded with code 0.
void PackedWeights::widen_rows(std::size_t first, std::size_t count, std::uint8_t* out) const {
  const std::size_t from = source_.bits;
  const std::size_t to = code_bits();
  const std::size_t group_bytes = row_bytes_ / source_.groups();
  const std::uint8_t* in = source_.codes + first * source_.row_bytes();
  std::memset(out, 0, tile_rows_ * row_bytes_);
  for (std::size_t group = 0; group < count * source_.groups(); ++group) {
    std::uint8_t* place = out + group * group_bytes;
    for (std::size_t i = 0; i < source_.group; i += 8, in += from, place += to) {
      std::uint32_t codes = widen_codes(eight_codes(in, from), from, to);
      if (is_looked_up(matrix_.coding)) codes = renumber_codes(codes, source_codes_);
      for (std::size_t byte = 0; byte < to; ++byte)
        place[byte] = static_cast<std::uint8_t>(codes >> 8 * byte);
    }
  }
}

void PackedWeights::expand_row(std::size_t row, std::span<float> out) const {
  const std::uint8_t* tile = matrix_.tiles + row / tile_rows_ * matrix_.tile_bytes;
  const std::size_t weights = std::min(source_.group, QuantizedRows::kMostBlock);  // in a block
  const std::size_t block_bytes = row_bytes_ / blocks_;
  std::uint8_t codes[QuantizedRows::kMostBlock / 2];
  CqMatrix part{.codes = codes,
                .rows = 1,
                .cols = weights,
                .group = weights,
                .bits = code_bits(),
                .levels = source_.levels};
  for (std::size_t code = 0; code < source_codes_.size(); ++code)
    part.levels[code] = source_.levels[source_codes_[code]];
  for (std::size_t block = 0; block < blocks_; ++block) {
    unpack_row({matrix_.coding, lanes_, block_bytes},
               tile + matrix_.norm_bytes + block * tile_rows_ * block_bytes, row % tile_rows_,
               codes);
    part.norms = tile + (block * tile_rows_ + row % tile_rows_) * sizeof(Half);
    kernels::expand_row(part, 0, out.subspan(block * weights, weights));
  }
}

QuantizedBuffer::QuantizedBuffer(std::size_t capacity, std::size_t most_cols, std::size_t group)
    : capacity_(capacity),
      group_(group),
      values_(blocks_of(most_cols, group) * capacity * block_of(group)),
      scales_(blocks_of(most_cols, group) * capacity),
      sums_(scales_.size()),
      tables_(values_.size() / 4),
      table_scales_(scales_.size()) {}

QuantizedRows QuantizedBuffer::rows(std::size_t count, std::size_t cols, InputForms forms) {
  return {.count = count,
          .cols = cols,
          .group = group_,
          .block = block_of(group_),
          .blocks = blocks_of(cols, group_),
          .values = forms.values ? values_.data() : nullptr,
          .scales = scales_.data(),
          .sums = sums_.data(),
          .tables = forms.tables ? tables_.data() : nullptr,
          .table_scales = table_scales_.data()};
}

PageLayout page_layout(std::size_t qk_dim, std::size_t v_dim) {
  PageLayout layout{.qk_dim = qk_dim,
                    .v_dim = v_dim,
                    .key_width = round_up(qk_dim, 16),
                    .value_width = round_up(v_dim, 16)};
  layout.key_scales = layout.key_width * kPageSlots;
  layout.value_scales = layout.key_scales + kPageSlots * sizeof(float);
  layout.values = layout.value_scales + kPageSlots * sizeof(float);
  layout.bytes = layout.values + layout.value_width * kPageSlots;
  return layout;
}

}  // namespace needle::kernels
