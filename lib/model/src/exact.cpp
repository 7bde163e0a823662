#include "exact.h"

#include <algorithm>

#include "exact-inl.h"
#include "needle/kernels/buffer.h"

namespace needle::model::exact {

kernels::PageLayout page_layout(std::size_t qk_dim, std::size_t v_dim) {
  const std::size_t value_width = kernels::round_up(
      v_dim, std::max<std::size_t>(16, kPatchWidth));  // whole patches, in either copy of Eigen
  return {.qk_dim = qk_dim,
          .v_dim = v_dim,
          .value_width = value_width,
          .values = kPageSlots * qk_dim * sizeof(float),
          .bytes = kPageSlots * (qk_dim + value_width) * sizeof(float)};
}

void store(const kernels::PageLayout& layout, const float* key, const float* value,
           std::uint8_t* head, std::size_t slot) {
  auto* keys = reinterpret_cast<float*>(head);
  for (std::size_t i = 0; i < layout.qk_dim; ++i) keys[i * kPageSlots + slot] = key[i];
  float* row = reinterpret_cast<float*>(head + layout.values) + slot * layout.value_width;
  std::fill(std::copy_n(value, layout.v_dim, row), row + layout.value_width, 0.0F);
}

const Kernels& kernels_for([[maybe_unused]] const kernels::KernelSet& set) {
#ifdef __x86_64__
  if (set.has_avx2) return kWithAvx2;
#endif
  static constexpr Kernels kPortable{multiply, attend};
  return kPortable;
}

}  // namespace needle::model::exact
