// The float32 path's products and attention, on Eigen.
#pragma once

#include <cstddef>
#include <cstdint>

#include "needle/kernels/kernel_set.h"

namespace needle::model::exact {

// The most queries in one call of attend().
inline constexpr std::size_t kSweepQueries = 6;

// A head's part of a page is float32 keys [qk_dim, kPageSlots], then values [kPageSlots,
// value_width]. store() and attend() do what KernelSet's do, in that layout.
kernels::PageLayout page_layout(std::size_t qk_dim, std::size_t v_dim);
void store(const kernels::PageLayout& layout, const float* key, const float* value,
           std::uint8_t* head, std::size_t slot);

struct Kernels {
  // out[t * out_stride + i] = weights[i] . inputs[t], for row-major [rows, cols] and [tokens,
  // cols].
  void (*multiply)(const float* weights, std::size_t rows, std::size_t cols, const float* inputs,
                   std::size_t tokens, float* out, std::size_t out_stride);
  void (*attend)(const kernels::PageLayout& layout, const kernels::AttentionTask& task);
};

// Eigen chooses its instructions when it is compiled, so on x86-64 it is compiled twice.
extern const Kernels kWithAvx2;
const Kernels& kernels_for(const kernels::KernelSet& set);

}  // namespace needle::model::exact
