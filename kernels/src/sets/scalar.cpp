// For any CPU. The product and attention are plain loops, which the other sets are tested against.
// The float kernels are the shared ones, on the compiler's generic vectors of four floats.
#include <algorithm>
#include <cmath>

#include "needle/kernels/half.h"
#include "sets/four_lanes-inl.h"

namespace needle::kernels {
namespace {

F32 fused(F32 a, F32 b, F32 c) { return a * b + c; }

F32 load_halves(const std::uint16_t* from) {
  F32 vector{};
  for (std::size_t i = 0; i < kWidth; ++i) vector[i] = to_float(static_cast<Half>(from[i]));
  return vector;
}

}  // namespace
}  // namespace needle::kernels

#include "sets/table-inl.h"

namespace needle::kernels {
namespace {

std::int16_t signed_byte(std::uint8_t byte) {
  return static_cast<std::int16_t>((byte ^ 0x80) - 0x80);
}

// A block's integer levels, in the order of the inputs.
void unpack_block(const PackedMatrix& matrix, size_t row, size_t block, size_t size,
                  std::int16_t* out) {
  const std::uint8_t* codes =
      matrix.codes + row * matrix.row_bytes + block * size * matrix.bits / 8;
  const unsigned mask = (1U << matrix.bits) - 1;
  for (size_t i = 0; i < size; ++i) {
    const unsigned code = codes[i * matrix.bits / 8] >> (i * matrix.bits % 8) & mask;
    out[i / 16 * 16 + i % 4 * 4 + i % 16 / 4] = signed_byte(matrix.levels[code]);
  }
}

void multiply(const PackedMatrix& matrix, size_t first, size_t count, const QuantizedRows& input,
              float* out, size_t out_stride, Lookahead& /*lookahead*/) {
  std::int16_t levels[QuantizedRows::kMostBlock];
  for (size_t i = 0; i < count; ++i) {
    for (size_t t = 0; t < input.count; ++t) out[t * out_stride + i] = 0;
    for (size_t block = 0; block < input.blocks; ++block) {
      unpack_block(matrix, first + i, block, input.block, levels);
      const size_t group = (first + i) * matrix.groups + block * matrix.groups / input.blocks;
      const float row_scale = to_float(load<Half>(matrix.norms + 2 * group)) * matrix.step;
      for (size_t t = 0; t < input.count; ++t) {
        const size_t index = block * input.count + t;
        const std::int8_t* x = input.values + index * input.block;
        std::int32_t sum = 0;
        for (size_t k = 0; k < input.block; ++k) sum += levels[k] * x[k];
        out[t * out_stride + i] += static_cast<float>(sum) * row_scale * input.scales[index];
      }
    }
  }
}

// Calls visit(head, slot) for each visible position.
template <typename Visit>
void each_visible(const AttentionTask& task, const Query& query, Visit visit) {
  for (size_t page = 0; page < task.page_count; ++page)
    for (size_t slot = 0; slot < kPageSlots; ++slot)
      if ((query.visible[page] >> slot & 1) != 0)
        visit(task.pages[page].bytes + task.head_offset, slot);
}

void attend_one(const PageLayout& layout, const AttentionTask& task, const Query& query) {
  size_t count = 0;
  each_visible(task, query, [&](const std::uint8_t* head, size_t slot) {
    float sum = 0;
    for (size_t i = 0; i < layout.qk_dim; ++i)
      sum += query.values[i] * signed_byte(head[(i / 2 * kPageSlots + slot) * 2 + i % 2]);
    const auto scale = load<float>(head + layout.key_scales + slot * sizeof(float));
    task.scores[count++] = sum * scale * inverse_root(layout.qk_dim);
  });
  const float peak = *std::max_element(task.scores, task.scores + count);
  const float total = sum_exp(task.scores, count, peak);

  std::fill_n(query.out, layout.v_dim, 0.0F);
  const float* score = task.scores;
  each_visible(task, query, [&](const std::uint8_t* head, size_t slot) {
    const auto scale = load<float>(head + layout.value_scales + slot * sizeof(float));
    const float weight = std::exp(*score++ - peak) / total * scale;
    const std::uint8_t* value = head + layout.values + slot / 2 * 2 * layout.value_width + slot % 2;
    for (size_t i = 0; i < layout.v_dim; ++i) query.out[i] += weight * signed_byte(value[2 * i]);
  });
}

void attend(const PageLayout& layout, const AttentionTask& task) {
  for (size_t q = 0; q < task.query_count; ++q) attend_one(layout, task, task.queries[q]);
}

}  // namespace

constinit const KernelSet kScalar = with_float_kernels({.name = "scalar",
                                                        .level_limit = 127,
                                                        .unsigned_levels = false,
                                                        .sweep_queries = 1,
                                                        .multiply = multiply,
                                                        .attend = attend});

}  // namespace needle::kernels
